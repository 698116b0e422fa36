"""The Events that a kubelet writes about probes and restarts, in its words. A repeat raises the count of the first."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import Literal, NamedTuple

from trimtab.api.crd import Json
from trimtab.api.kinds import EVENT
from trimtab.api.meta import Key
from trimtab.api.names import NAME_LIMIT, digest, shorten
from trimtab.api.pod import Container, Pod
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube, ignoring
from trimtab.runtime import clock
from trimtab_sandbox.nodes.informer import Informer
from trimtab_sandbox.nodes.probed_pod import probes_of
from trimtab_workload.container import ProbeFailure

_FLUSH_SECONDS = 1


class _Event(NamedTuple):
    pod: Key
    uid: str
    node: str
    field_path: str
    type: str
    reason: str
    message: str


class PodEvents:
    def __init__(self, kube: Kube, pods: Informer[Pod]) -> None:
        self._kube, self._pods = kube, pods
        self._counts: Counter[_Event] = Counter()
        self._unwritten: dict[_Event, None] = {}  # a set that keeps its order

    def probe_failed(self, pod: Pod, container: Container, failure: ProbeFailure) -> None:
        cause = _cause(pod, container, failure)
        self._note(pod, container, "Warning", "Unhealthy", f"{failure.kind} probe failed: {cause}")
        if failure.fatal:
            message = f"Container {container.name} failed {failure.kind.lower()} probe, will be restarted"
            self._note(pod, container, "Normal", "Killing", message)

    def backing_off(self, pod: Pod, container: Container) -> None:
        where = f"{pod.key.name}_{pod.key.namespace}({pod.metadata.uid})"
        message = f"Back-off restarting failed container {container.name} in pod {where}"
        self._note(pod, container, "Warning", "BackOff", message)

    async def run(self) -> None:
        """Writes apart from the model's steps, which must not wait for the API server."""
        while True:
            await asyncio.sleep(_FLUSH_SECONDS)
            due, self._unwritten = self._unwritten, {}
            for event in due:
                with suppress(UnavailableError):  # a kubelet, too, drops the Events that it cannot write
                    await self._write(event)
            for event in [event for event in self._counts if self._pods.get(event.pod) is None]:
                del self._counts[event]

    def _note(
        self, pod: Pod, container: Container, type_: Literal["Normal", "Warning"], reason: str, message: str
    ) -> None:
        field_path = (
            f"spec.{'containers' if container in pod.spec.containers else 'initContainers'}{{{container.name}}}"
        )
        event = _Event(pod.key, pod.metadata.uid, pod.spec.node_name, field_path, type_, reason, message)
        self._counts[event] += 1
        self._unwritten[event] = None

    async def _write(self, event: _Event) -> None:
        namespace, pod = event.pod
        name = shorten(f"{pod}.{digest(event.uid, event.field_path, event.message)}", NAME_LIMIT)
        now = clock.now().replace(microsecond=0)
        repeat: Json = {"count": self._counts[event], "lastTimestamp": now}
        with ignoring(404):
            await self._kube.patch(EVENT, Key(namespace, name), repeat)
            return
        about = {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": pod, "uid": event.uid}
        first = {
            "metadata": {"name": name},
            "involvedObject": about | {"fieldPath": event.field_path},
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": "kubelet", "host": event.node},
            "reportingComponent": "kubelet",
            "reportingInstance": event.node,
            "firstTimestamp": now,
        }
        await self._kube.create(EVENT, namespace, first | repeat)


def _cause(pod: Pod, container: Container, failure: ProbeFailure) -> str:
    probe = probes_of(container)[failure.kind]
    endpoint = probe.http_get or probe.tcp_socket or probe.grpc
    if endpoint is None:
        command = " ".join(probe.exec.command if probe.exec else ())
        return "" if failure.refused else f'command timed out: "{command}" timed out after {probe.timeout_seconds}s'
    port = next((each.container_port for each in container.ports if each.name == endpoint.port), endpoint.port)
    address = f"{pod.status.pod_ip}:{port}"
    if probe.grpc:
        return f'timeout: failed to connect service "{address}" within {probe.timeout_seconds}s'
    cause = f"dial tcp {address}: connect: connection refused"
    if not failure.refused:
        cause = "context deadline exceeded (Client.Timeout exceeded while awaiting headers)"
    return f'Get "{endpoint.scheme.lower()}://{address}{endpoint.path}": {cause}' if probe.http_get else cause
