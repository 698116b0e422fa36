"""Reaches a Service's port from outside the cluster, through the API server, as `kubectl port-forward` does."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp

from trimtab.api.kinds import Kind
from trimtab.api.meta import Condition, Key, Model, Object, find_condition
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube
from trimtab.runtime.jobs import until_first

_DATA = b"\0"  # a frame begins with its channel; the other one carries errors
_CHUNK = 2**16


class _ServicePort(Model, frozen=True):
    port: int
    target_port: int | str = 0


class _ServiceSpec(Model, frozen=True):
    selector: dict[str, str] = {}
    ports: tuple[_ServicePort, ...] = ()


class _Service(Object, frozen=True):
    spec: _ServiceSpec


class _ContainerPort(Model, frozen=True):
    container_port: int
    name: str = ""


class _Container(Model, frozen=True):
    ports: tuple[_ContainerPort, ...] = ()


class _PodSpec(Model, frozen=True):
    containers: tuple[_Container, ...]


class _PodStatus(Model, frozen=True):
    conditions: tuple[Condition, ...] = ()


class _Pod(Object, frozen=True):
    spec: _PodSpec
    status: _PodStatus


_SERVICE = Kind("Service", "v1", "services", _Service)
_POD = Kind("Pod", "v1", "pods", _Pod)


class PortForward:
    """Each local connection goes to any ready pod, so a client that reconnects outlives a pod."""

    def __init__(self, kube: Kube, service: Key, port: int) -> None:
        self._kube, self._service, self._port = kube, service, port
        self._connections: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[int]:
        """Yields a port of 127.0.0.1. Raises UnavailableError if no pod can be reached now."""
        async with self._socket():
            pass
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.close()
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(UnavailableError, OSError):  # the client sees its connection end
                async with self._socket() as socket:
                    await until_first(_send(reader, socket), _receive(socket, writer))
        finally:
            writer.close()

    @asynccontextmanager
    async def _socket(self) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        pod, port = await self._choose()
        path = _POD.path(*pod, "portforward")
        try:
            async with self._kube.websocket(path, [("ports", str(port))], "v4.channel.k8s.io") as socket:
                yield socket
        except ApiError as error:  # a refused handshake comes without the server's words
            cause = "missing permission to get and create pods/portforward" if error.code == 403 else "no port-forward"
            raise ApiError(error.code, f"{cause} for the pod {pod}") from error

    async def _choose(self) -> tuple[Key, int]:
        if (service := await self._kube.get(_SERVICE, self._service)) is None:
            raise ApiError(404, f"there is no Service {self._service}")
        selector = ",".join(f"{label}={value}" for label, value in service.spec.selector.items())
        pods = await self._kube.list(_POD, self._service.namespace, selector) if selector else []
        targets = [(pod.key, port) for pod in pods if _is_ready(pod) and (port := _target(service, self._port, pod))]
        if not targets:
            raise UnavailableError(f"the Service {self._service} has no ready pod for its port {self._port}")
        return random.choice(targets)


def _is_ready(pod: _Pod) -> bool:
    ready = find_condition(pod.status.conditions, "Ready")
    return ready is not None and ready.status == "True" and pod.metadata.deletion_timestamp is None


def _target(service: _Service, port: int, pod: _Pod) -> int:
    """The pod's port behind the Service's; 0 if there is none."""
    target = next((each.target_port for each in service.spec.ports if each.port == port), 0)
    if isinstance(target, int):
        return target
    declared = (each for container in pod.spec.containers for each in container.ports)
    return next((each.container_port for each in declared if each.name == target), 0)


async def _send(reader: asyncio.StreamReader, socket: aiohttp.ClientWebSocketResponse) -> None:
    while data := await reader.read(_CHUNK):
        await socket.send_bytes(_DATA + data)


async def _receive(socket: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter) -> None:
    opened: set[bytes] = set()
    async for frame in socket:
        if frame.type is not aiohttp.WSMsgType.BINARY:
            return
        channel, data = frame.data[:1], frame.data[1:]
        if channel not in opened:  # its first frame only repeats the port
            opened.add(channel)
        elif channel == _DATA:
            writer.write(data)
            await writer.drain()
        else:
            return
