"""Gives each running pod an address, and serves its sidecar's metrics there."""

import asyncio
import errno
import itertools
import time
from collections.abc import Iterator, Mapping
from ipaddress import IPv4Address, IPv4Network

from aiohttp import web

from trimtab.api.pod import Pod
from trimtab.errors import UnavailableError
from trimtab.metrics.sidecar_format import PORT, part_at
from trimtab_sandbox.nodes.application import Application
from trimtab_sandbox.nodes.informer import Informer
from trimtab_workload.container import ContainerModel

_ATTEMPTS = 50


class Applications:
    def __init__(self, pods: Informer[Pod], network: IPv4Network, first_back_off: float) -> None:
        self._pods, self._network, self._first_back_off = pods, network, first_back_off
        self._addresses = itertools.cycle(map(str, network.hosts()))
        self._running: dict[str, Application] = {}
        self._listeners: dict[str, asyncio.Server] = {}
        pods.on_change(self._on_pod)

    def __iter__(self) -> Iterator[Application]:
        return iter(list(self._running.values()))

    def of(self, pod: Pod) -> Application | None:
        return self._running.get(pod.metadata.uid)

    def memory_used(self, pod: Pod) -> dict[str, int]:
        return {app.container: app.memory} if (app := self.of(pod)) else {}

    def models(self, pod: Pod) -> Mapping[str, ContainerModel]:
        return app.models if (app := self.of(pod)) else {}

    async def start(self, pod: Pod) -> str:
        """Returns the pod's address. A pod keeps the one it has, unless the range has changed."""
        if app := self.of(pod):
            return app.address
        old = pod.status.pod_ip
        taken = {other.status.pod_ip for other in self._pods} | {app.address for app in self}
        fresh = (
            address for address in itertools.islice(self._addresses, len(taken) + _ATTEMPTS) if address not in taken
        )
        for address in [old] if old and IPv4Address(old) in self._network else fresh:
            app = Application(pod, address, time.time(), self._first_back_off)
            if await self._listen(app):
                self._running[pod.metadata.uid] = app
                self._on_pod(pod)
                return address
        raise UnavailableError(f"no address in {self._network} is free on port {PORT}; is a server listening on all?")

    async def _listen(self, app: Application) -> bool:
        async def handle(request: web.BaseRequest) -> web.Response:
            part = part_at(request.path, app.report())
            return web.Response(status=404) if part is None else web.json_response(part)

        try:
            server = web.Server(handle, access_log=None, keepalive_timeout=15)
            self._listeners[app.pod.metadata.uid] = await asyncio.get_running_loop().create_server(
                server, app.address, PORT
            )
        except OSError as error:
            # An address that this machine does not hold is only a name, and nothing is served there.
            return error.errno != errno.EADDRINUSE
        return True

    def _on_pod(self, pod: Pod) -> None:
        uid, current = pod.metadata.uid, self._pods.get(pod.key)
        if current and current.metadata.uid == uid and not current.finished:
            if app := self._running.get(uid):
                app.follow(current)
        else:
            self._running.pop(uid, None)
            if listener := self._listeners.pop(uid, None):
                listener.close()
