"""The objects that the services look after, and a user who keeps editing them."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import TypeVar

from trimtab.api.crd import Json
from trimtab.api.kinds import POD
from trimtab.api.merge import patched
from trimtab.api.meta import Key
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube, ignoring
from trimtab_sandbox.manifests import kind_of, manifest, node
from trimtab_sandbox.nodes.load import PREFIX
from trimtab_sandbox.workload import Workload, guaranteed

NAMESPACE = "chaos"
SAMPLE_PORT = 8001
HEALTH_PORT = 8002
AGREED = ("sized", "movable", "counted")
GRAY = ("standby", "cutoff")
FLEETS = ("inplace", "recreate")
_IHPA = "IntelligentHorizontalPodAutoscaler"
_TIGHT = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["tight-1", "tight-2"]}
_ON_TIGHT = {"weight": 100, "preference": {"matchExpressions": [_TIGHT]}}
_ON_ROOMY = {"nodeSelector": {"kubernetes.io/hostname": "roomy"}}

_FOR_GAMES = {"key": "games", "effect": "NoSchedule"}
_ON_ARENAS = {"nodeSelector": {"games": "only"}, "tolerations": [_FOR_GAMES]}
_HEALTH = {
    "name": "healthy",
    "permanent": False,
    "httpGet": {"port": HEALTH_PORT},
    "initialDelaySeconds": 1,
    "periodSeconds": 1,
    "failureThreshold": 1,
    "serviceQualityAction": [{"state": False, "opsState": "Maintaining"}, {"state": True, "opsState": "None"}],
}

ARENAS = {
    name: patched(node(name), {"metadata": {"labels": {"games": "only"}}, "spec": {"taints": [_FOR_GAMES]}})
    for name in ("arena-1", "arena-2")
}
# At their maximums, the SLAs' pods would need twice the CPU of the tight nodes.
NODES = [node("tight-1", "2500m"), node("tight-2", "2500m"), node("roomy", "16"), *ARENAS.values()]

T = TypeVar("T")


def _agreed(name: str, most: str, **sla: object) -> list[Json]:
    metric = {"responseTime": "200m", "port": SAMPLE_PORT}
    workload = Workload(
        name=name,
        namespace=NAMESPACE,
        replicas=2,
        resources=guaranteed("400m"),
        pod_spec={"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [_ON_TIGHT]}}},
        load={"requests-per-second": "40", "metrics-window": "1s"},
        sla_spec={"metric": metric, "minResources": {"cpu": "300m"}, "maxResources": {"cpu": most}, **sla},
    )
    return workload.manifests()


def _gray(name: str, kind: str, state: str) -> list[Json]:
    gated = {"readinessGates": [{"conditionType": "kapacitystack.io/online"}], **_ON_ROOMY}
    workload = Workload(name=name, namespace=NAMESPACE, replicas=3, resources=guaranteed("200m"), pod_spec=gated)
    steps = {"changeIntervalSeconds": 1, "changePercent": 50}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": name},
        "minReplicas": 2,
        "maxReplicas": 6,
        "behavior": {
            "scaleUp": {"grayStrategy": {"grayState": "Online", "observationSeconds": 0, **steps}},
            "scaleDown": {"grayStrategy": {"grayState": state, "observationSeconds": 2, **steps}},
        },
        **_static(5),
    }
    autoscaler = manifest("autoscaling.kapacitystack.io/v1alpha1", _IHPA, name, NAMESPACE, spec=spec)
    return [workload.deployment() | {"kind": kind}, autoscaler]


def _fleet(name: str, update: str, reclaim: str) -> Json:
    spec = {
        "replicas": 3,
        "serviceQualities": [_HEALTH],
        "autoscaling": {"minAvailable": 3, "maxAvailable": 4, "maxReplicas": 8, "scaleDownDelaySeconds": 2},
        "updateStrategy": {"rollingUpdate": {"podUpdatePolicy": update, "maxUnavailable": 2}},
        "network": {"networkType": "Kubernetes-NodePort", "networkConf": [{"name": "PortProtocols", "value": "7777"}]},
        "gameServerTemplate": {"reclaimPolicy": reclaim, "spec": _ON_ARENAS | _containers(0)},
    }
    return manifest("game.kruise.io/v1alpha1", "GameServerSet", name, NAMESPACE, spec=spec)


def _static(replicas: int) -> Json:
    return {"portraitProviders": [{"type": "Static", "priority": 1, "static": {"replicas": replicas}}]}


def _containers(build: int) -> Json:
    return {"containers": [{"name": "game", "image": f"example/game:{build}", "resources": guaranteed("100m")}]}


OBJECTS = {
    f"{each['kind']}/{each['metadata']['name']}": each
    for each in (
        *_agreed("sized", "1500m"),
        *_agreed("movable", "1500m", moveAfterSeconds=2),
        *_agreed("counted", "800m", minReplicas=2, maxReplicas=5, scaleInSeconds=3),
        *_gray("standby", "Deployment", "Standby"),
        *_gray("cutoff", "StatefulSet", "Cutoff"),
        _fleet("inplace", "InPlaceIfPossible", "Delete"),
        _fleet("recreate", "ReCreate", "Cascade"),
    )
}


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Through a restart of the API server, and until the last object of the same name has gone."""
    while True:
        try:
            return await call()
        except UnavailableError as error:
            if isinstance(error, ApiError) and error.code in (400, 422):
                raise
        await asyncio.sleep(0.3)


class Work:
    def __init__(self, kube: Kube) -> None:
        self._kube, self._wanted = kube, dict(OBJECTS)
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def create(self, name: str) -> None:
        async with self._turns[name]:
            await self._create(name)

    async def recreate(self, name: str) -> None:
        async with self._turns[name]:
            await patiently(lambda: self._delete(self._path(name)))
            await self._create(name)

    async def delete_pod(self, name: str) -> bool:
        """One of a StatefulSet or a fleet, which comes back under its name. Returns whether it was there."""
        return await patiently(lambda: self._delete(POD.path(NAMESPACE, name)))

    async def load(self, name: str, rate: int) -> None:
        await self._edit(f"Service/{name}", {"metadata": {"annotations": {f"{PREFIX}requests-per-second": str(rate)}}})

    async def count(self, name: str, replicas: int) -> None:
        await self._edit(f"{_IHPA}/{name}", {"spec": _static(replicas)})

    async def update(self, name: str, build: int) -> None:
        await self._edit(f"GameServerSet/{name}", {"spec": {"gameServerTemplate": {"spec": _containers(build)}}})

    async def _edit(self, name: str, patch: Json) -> None:
        async with self._turns[name]:
            self._wanted[name] = patched(self._wanted[name], patch)
            style = "application/merge-patch+json"
            await patiently(lambda: self._kube.request("PATCH", self._path(name), patch, content_type=style))

    async def _create(self, name: str) -> None:
        kind, body = kind_of(self._wanted[name]), self._wanted[name]

        async def attempt() -> None:
            found = await self._kube.get(kind, Key(NAMESPACE, body["metadata"]["name"]))
            if found is None or found.metadata.deletion_timestamp:
                await self._kube.create(kind, NAMESPACE, body)

        await patiently(attempt)

    async def _delete(self, path: str) -> bool:
        with ignoring(404):
            await self._kube.request("DELETE", path)
            return True
        return False

    def _path(self, name: str) -> str:
        return kind_of(OBJECTS[name]).path(NAMESPACE, name.partition("/")[2])
