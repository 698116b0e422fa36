"""What the fleet benchmarks share: a set, and a watch that tells when its servers have reached a state."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, WHOLE_SET
from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.api.schema import Json
from trimtab.kube.client import Kube
from trimtab_sandbox import manifests
from trimtab_sandbox.nodes.informer import Informer

SET = "lobby"
SERVICES = "watcher,gameserver"
PODS_PER_NODE = 50
SEATS = {"seats": {"count": 0, "capacity": 10}}
POD_SPEC = {"containers": [{"name": "game", "image": "game:1", "resources": {"requests": {"cpu": "10m"}}}]}


def server_set(namespace: str, replicas: int, **fields: object) -> Json:
    spec = {"replicas": replicas, "gameServerTemplate": {"spec": POD_SPEC}, **fields}
    return manifests.manifest(WHOLE_SET.api_version, WHOLE_SET.name, SET, namespace, spec=spec)


class Stage:
    def __init__(self, kube: Kube) -> None:
        self.pods, self.games = Informer(kube, POD), Informer(kube, GAME_SERVER)

    async def until(self, namespace: str, count: int, label: str, value: str) -> None:
        """Until this many servers are Ready by their GameServers, and their pods carry the label."""
        done: set[Key] = set()
        reached = asyncio.Event()

        def note(key: Key) -> None:
            if key.namespace == namespace and not reached.is_set():
                pod, game = self.pods.get(key), self.games.get(key)
                ready = game and game.status.current_state == "Ready" and keys.NODE_NAME in game.metadata.labels
                (done.add if ready and pod and pod.metadata.labels.get(label) == value else done.discard)(key)
                if len(done) >= count:
                    reached.set()

        listener: Callable[..., None] = lambda item: note(item.key)  # noqa: E731
        self.pods.on_change(listener)
        self.games.on_change(listener)
        for game in self.games.in_namespace[namespace]:
            note(game.key)
        await reached.wait()


@asynccontextmanager
async def staged(kube: Kube, *namespaces: str) -> AsyncIterator[Stage]:
    await manifests.apply(kube, [manifests.manifest("v1", "Namespace", name) for name in namespaces])
    stage = Stage(kube)
    tasks = [asyncio.create_task(each.run()) for each in (stage.pods, stage.games)]
    try:
        await stage.pods.listed.wait()
        await stage.games.listed.wait()
        yield stage
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
