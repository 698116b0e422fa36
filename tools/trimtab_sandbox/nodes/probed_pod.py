"""A pod with the fields that only a kubelet reads: its probes and its restart policy."""

from dataclasses import replace

from msgspec import field

from trimtab.api.kinds import POD, Kind
from trimtab.api.meta import Model
from trimtab.api.pod import Container, ContainerProbe, Pod, PodSpec, ProbeRequest
from trimtab_workload.probes import Probe, ProbeKind


class Endpoint(ProbeRequest, frozen=True, kw_only=True):
    port: int | str
    scheme: str = "HTTP"


class Exec(Model, frozen=True):
    command: tuple[str, ...] = ()


class ProbeSpec(ContainerProbe, frozen=True):
    http_get: Endpoint | None = None
    tcp_socket: Endpoint | None = None
    grpc: Endpoint | None = None
    exec: Exec | None = None
    initial_delay_seconds: int = 0
    timeout_seconds: int = 1
    success_threshold: int = 1
    failure_threshold: int = 3

    def for_model(self) -> Probe:
        return Probe(
            initial_delay=self.initial_delay_seconds,
            period=self.period_seconds,
            timeout=self.timeout_seconds,
            success_threshold=self.success_threshold,
            failure_threshold=self.failure_threshold,
            connects_only=self.tcp_socket is not None,
        )


class _ProbedContainer(Container, frozen=True):
    startup_probe: ProbeSpec | None = None
    liveness_probe: ProbeSpec | None = None
    readiness_probe: ProbeSpec | None = None


class _ProbedPodSpec(PodSpec, frozen=True):
    containers: tuple[_ProbedContainer, ...] = ()
    init_containers: tuple[_ProbedContainer, ...] = ()
    restart_policy: str = "Always"


class _ProbedPod(Pod, frozen=True):
    spec: _ProbedPodSpec = field(default_factory=_ProbedPodSpec)


PROBED_POD: Kind[Pod] = replace(POD, type=_ProbedPod)


def probes_of(container: Container) -> dict[ProbeKind, ProbeSpec]:
    """For a container of a pod that was read as a PROBED_POD."""
    assert isinstance(container, _ProbedContainer)
    probes = {
        ProbeKind.STARTUP: container.startup_probe,
        ProbeKind.LIVENESS: container.liveness_probe,
        ProbeKind.READINESS: container.readiness_probe,
    }
    return {kind: probe for kind, probe in probes.items() if probe}


def restarts_after_a_kill(pod: Pod, container: Container) -> bool:
    assert isinstance(pod.spec, _ProbedPodSpec)
    return (container.restart_policy or pod.spec.restart_policy) != "Never"
