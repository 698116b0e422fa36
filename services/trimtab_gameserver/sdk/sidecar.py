"""The sidecar's place in a pod."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import msgspec

from trimtab.api.game.sdk import AUDIENCE, SdkServer
from trimtab.api.pod import Container, PodSpec
from trimtab.api.schema import Json
from trimtab.api.size import Requirements
from trimtab.errors import InputError

NAME = "trimtab-sdk"  # of its container, and of its token's volume
_PLACE = "spec.sdkServer"
_TOKEN_FOLDER = "/var/run/secrets/trimtab"
_MEMORY, _MOST_MEMORY = "48Mi", "96Mi"
_USER = 65532
# The kubelet's own probes cannot reach loopback. This one returns once the sidecar knows its server's address.
_PROBE = (
    "import socket; s = socket.create_connection(('127.0.0.1', {port})); "
    r"s.send(b'GET /started HTTP/1.0\r\n\r\n'); assert b' 200 ' in s.recv(99)"
)


@dataclass(frozen=True)
class Sidecars:
    """What every sidecar is given. It is no part of a revision, so an upgrade of trimtab replaces no server."""

    image: str
    url: str


def check(sdk: SdkServer, spec: PodSpec) -> None:
    if sdk.container and all(each.name != sdk.container for each in spec.containers):
        raise InputError(f"{_PLACE}.container", f"the template has no container {sdk.container!r}")
    if sdk.grpc_port == sdk.http_port:
        raise InputError(f"{_PLACE}.httpPort", f"{sdk.http_port} is also the grpcPort")
    if spec.host_network:
        remedy = "remove hostNetwork, and use a Kubernetes-HostPort network"
        raise InputError(_PLACE, "on the host's network, every game could reach the others' sidecars", remedy)
    for container in spec.containers + spec.init_containers:
        if container.name == NAME:
            raise InputError(_PLACE, f"the template already has a container {NAME}", "rename it")
        for port in container.ports:
            if port.protocol == "TCP" and port.container_port in (sdk.grpc_port, sdk.http_port):
                cause = f"the container {container.name} also uses port {port.container_port}"
                raise InputError(_PLACE, cause, "set another grpcPort or httpPort")


def inject(spec: Json, sdk: SdkServer, containers: Mapping[str, Container], sidecars: Sidecars | None) -> None:
    """As the first init container that keeps running, it starts before the game and stops after it."""
    if sidecars is None:
        raise InputError(_PLACE, "the gameserver service serves no sidecars", "start it with --sdk-listen")
    ports = {"AGONES_SDK_GRPC_PORT": sdk.grpc_port, "AGONES_SDK_HTTP_PORT": sdk.http_port}
    sidecar = _container(sdk, containers.values(), sidecars)
    # Otherwise the image's user or the pod's will do. OpenShift refuses an id that is not of the namespace's range.
    if (spec.get("securityContext") or {}).get("runAsUser") == 0:
        sidecar["securityContext"]["runAsUser"] = _USER
    spec["initContainers"] = [sidecar, *spec.get("initContainers", [])]
    for container in spec["initContainers"] + spec["containers"]:
        own = [each for each in container.get("env", []) if each.get("name") not in ports]
        container["env"] = [*({"name": name, "value": str(port)} for name, port in ports.items()), *own]
    token = {"serviceAccountToken": {"audience": AUDIENCE, "path": "token"}}
    spec["volumes"] = [*spec.get("volumes", []), {"name": NAME, "projected": {"sources": [token]}}]
    spec["serviceAccountName"] = spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"


def _container(sdk: SdkServer, others: Collection[Container], sidecars: Sidecars) -> Json:
    health = sdk.health
    flags = [
        f"--url={sidecars.url}",
        f"--token-file={_TOKEN_FOLDER}/token",
        f"--initial-delay-seconds={health.initial_delay_seconds}",
        f"--period-seconds={health.period_seconds}",
        f"--failure-threshold={health.failure_threshold}",
    ]
    if health.disabled:
        flags.append("--health-disabled")
    return {
        "name": NAME,
        "image": sidecars.image,
        "args": ["run", "sdk", *flags],
        "restartPolicy": "Always",
        "startupProbe": {
            "exec": {"command": ["python", "-IS", "-c", _PROBE.format(port=sdk.http_port)]},
            "periodSeconds": 1,
            "timeoutSeconds": 60,
            "failureThreshold": 1_000_000,  # a restart cures no outage
        },
        "resources": msgspec.to_builtins(sdk.resources or _resources(others)),
        "volumeMounts": [{"name": NAME, "mountPath": _TOKEN_FOLDER, "readOnly": True}],
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _resources(others: Collection[Container]) -> Requirements:
    """A Guaranteed pod stays so, and one that a quota on CPU limits admits is still admitted."""
    sizes = [
        Requirements(each.resources.limits | each.resources.requests, each.resources.limits).size for each in others
    ]
    if all(size.guaranteed for size in sizes):
        fixed = Requirements(limits={"cpu": "100m", "memory": _MOST_MEMORY})
        return Requirements(fixed.limits, fixed.limits)
    requests = Requirements({"cpu": "10m", "memory": _MEMORY}).requests
    if all(size.cpu.limit for size in sizes):
        return Requirements(requests, {"cpu": "500m", "memory": _MOST_MEMORY})
    return Requirements(requests, {"memory": _MOST_MEMORY})
