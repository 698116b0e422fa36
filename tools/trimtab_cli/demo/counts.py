"""The demo's side stage, where counts change and sizes do not: an IHPA's Deployment, and a fleet of game servers."""

from dataclasses import dataclass

from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import POD
from trimtab.api.schema import Json
from trimtab.kube.client import Kube
from trimtab_cli.demo.script import on_node
from trimtab_sandbox.manifests import manifest
from trimtab_sandbox.workload import Workload, guaranteed

NAMESPACE = "demo-counts"
LOAD = [(0, 10), (0.15, 10), (0.4, 50), (0.6, 50), (0.8, 10), (1, 10)]
MATCHES = (0.2, 0.7)  # when players come, and when they leave

_MOST_MATCHES = 5


@dataclass(frozen=True)
class Counts:
    replicas: int = 0
    idle: int = 0
    playing: int = 0


def cast(load: dict[str, str]) -> list[Json]:
    shop = Workload(
        name="shop",
        namespace=NAMESPACE,
        resources=guaranteed("100m"),
        pod_spec=on_node("node-2"),
        load=load | {"cpu-per-request": "4ms"},
    )
    cpu = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}}
    brisk = {"syncPeriod": "5s", "cpuInitializationPeriod": "5s", "initialReadinessDelay": "1s"}
    reactive = {"portraitType": "Reactive", "metrics": [cpu], "algorithm": {"type": "KubeHPA", "kubeHPA": brisk}}
    autoscaler = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": shop.name},
        "minReplicas": 1,
        "maxReplicas": 4,
        "portraitProviders": [{"type": "Dynamic", "priority": 1, "dynamic": reactive}],
    }
    game = {"name": "game", "image": "example/game", "resources": guaranteed("10m")}
    fleet = {
        "replicas": 2,
        "autoscaling": {"minAvailable": 2, "maxAvailable": 3, "maxReplicas": 8},
        "gameServerTemplate": {"spec": {"containers": [game], **on_node("node-2")}},
    }
    return [
        shop.service(),
        shop.deployment(),
        manifest(IHPA.api_version, IHPA.name, shop.name, NAMESPACE, spec=autoscaler),
        manifest(GAME_SERVER_SET.api_version, GAME_SERVER_SET.name, "lobby", NAMESPACE, spec=fleet),
    ]


async def play(kube: Kube, share: float) -> Counts:
    """Start or end one match, if it is time to, and count."""
    servers = await kube.list(GAME_SERVER, NAMESPACE)
    idle = [each for each in servers if each.spec.ops_state == "None" and each.status.current_state == "Ready"]
    playing = [each for each in servers if each.spec.ops_state == "Allocated"]
    begin, end = MATCHES
    if playing and share >= end:
        await kube.patch(GAME_SERVER, playing[0].key, {"spec": {"opsState": "None"}})
    elif idle and len(playing) < min(_MOST_MATCHES, (share - begin) * 20) and share < end:
        await kube.patch(GAME_SERVER, idle[0].key, {"spec": {"opsState": "Allocated"}})
    replicas = sum(pod.running for pod in await kube.list(POD, NAMESPACE, "app=shop"))
    return Counts(replicas, len(idle), len(playing))
