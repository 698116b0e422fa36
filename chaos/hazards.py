"""What befalls running game servers. One is entered in the diary only when it has really struck."""

import asyncio
import json
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import web

from chaos.diary import Diary
from chaos.work import ARENAS, HEALTH_PORT, NAMESPACE, patiently
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube, ignoring
from trimtab_sandbox import manifests

_UNTIL_GIVEN_UP = 2  # seconds from a node's silence to its removal


class Hazards:
    def __init__(self, kube: Kube, diary: Diary) -> None:
        self._kube, self._diary = kube, diary
        self._pod_at: dict[str, Pod] = {}  # by address
        self._sick_until = defaultdict[str, float](float)  # by fleet
        self._node_turn = asyncio.Lock()

    async def answer_probes(self) -> None:
        """As the game in each virtual pod would."""
        listeners: dict[str, asyncio.Server] = {}
        server, loop = web.Server(self._health, access_log=None), asyncio.get_running_loop()
        try:
            while True:
                with suppress(UnavailableError, OSError):
                    pods = await self._kube.list(POD, NAMESPACE, keys.OWNER)
                    self._pod_at = {pod.status.pod_ip: pod for pod in pods}
                    for address in self._pod_at.keys() - listeners.keys() - {""}:
                        listeners[address] = await loop.create_server(server, address, HEALTH_PORT)
                await asyncio.sleep(0.5)
        finally:
            for listener in listeners.values():
                listener.close()
            await server.shutdown(0.1)

    async def flap(self, fleet: str, seconds: float) -> None:
        """The servers that are in use fail their probes."""
        self._sick_until[fleet] = time.monotonic() + seconds
        self._diary.note(fault="failing probes", target=fleet, seconds=seconds)
        await asyncio.sleep(seconds)

    async def drain(self, fleet: str) -> None:
        """Try to evict every server that is in use, and one that is not."""
        pods = await self._pods(fleet)
        idle = [pod for pod in pods if _is_idle(pod)]
        for pod in [pod for pod in pods if pod not in idle] + idle[:1]:
            await self.evict(pod.key.name)

    async def evict(self, name: str) -> None:
        # A write that is abandoned may still land, and the audit log then shows it to the checker as a 504.
        await asyncio.shield(self._evict(name))

    async def lose_node(self, name: str) -> None:
        """The sandbox has no node controller, so this does its part. The node then joins again, empty."""
        silent = {"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]}}
        key = Key("", name)
        async with self._node_turn:
            self._diary.note(fault="lost node", target=name)
            await patiently(lambda: self._kube.patch(NODE, key, silent, "status"))
            await asyncio.sleep(_UNTIL_GIVEN_UP)
            await patiently(lambda: self._remove(key))
            await patiently(lambda: manifests.apply(self._kube, [ARENAS[name]]))

    async def kill_game(self, fleet: str) -> None:
        """Out of memory, and restarted at once."""
        for pod in await self._one_in_use(fleet):
            with suppress(UnavailableError):
                found = json.loads(await self._kube.request("GET", POD.path(*pod.key)))
                statuses = found["status"].get("containerStatuses", [])
                for status in statuses:
                    status["restartCount"] += 1
                    status["state"] = {"running": {"startedAt": datetime.now(UTC).replace(microsecond=0)}}
                    status["lastState"] = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
                about = {"resourceVersion": found["metadata"]["resourceVersion"]}
                body = {"metadata": about, "status": {"containerStatuses": statuses}}
                await self._kube.patch(POD, pod.key, body, "status")
                self._diary.note(fault="killed game", target=pod.key.name)

    async def delete_game_server(self, fleet: str) -> None:
        for pod in await self._one_in_use(fleet):
            with suppress(UnavailableError):
                await self._kube.request("DELETE", GAME_SERVER.path(*pod.key))
                self._diary.note(fault="deleted GameServer", target=pod.key.name)

    async def _evict(self, name: str) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        try:
            await self._kube.request("POST", POD.path(NAMESPACE, name, "eviction"), eviction)
            self._diary.note(fault="eviction", target=name)
        except UnavailableError as error:
            if isinstance(error, ApiError) and error.code == 429:
                self._diary.note(fault="refused eviction", target=name)

    async def _remove(self, node: Key) -> None:
        with ignoring(404):
            await self._kube.request("DELETE", NODE.path(*node))
        for pod in await self._kube.list(POD, NAMESPACE, keys.OWNER):
            if pod.spec.node_name == node.name:
                await self._kube.delete(POD, pod, grace_seconds=0)

    async def _pods(self, fleet: str) -> list[Pod]:
        return await patiently(lambda: self._kube.list(POD, NAMESPACE, f"{keys.OWNER}={fleet}"))

    async def _one_in_use(self, fleet: str) -> list[Pod]:
        return [pod for pod in await self._pods(fleet) if keys.MATCH in pod.metadata.annotations][:1]

    async def _health(self, request: web.BaseRequest) -> web.Response:
        address, *_ = request.get_extra_info("sockname") or ("",)
        pod = self._pod_at.get(address)
        is_sick = pod and not _is_idle(pod) and time.monotonic() < self._sick_until[pod.metadata.labels[keys.OWNER]]
        return web.Response(status=503 if is_sick else 200)


def _is_idle(pod: Pod) -> bool:
    return pod.metadata.labels.get(keys.OPS_STATE) == "None"
