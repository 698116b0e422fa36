"""Runs one probe once. Nothing that a set's author writes can send it anywhere but to the pod itself."""

import asyncio
from contextlib import AsyncExitStack, closing, suppress
from typing import NamedTuple

import aiohttp
from google.protobuf.message import DecodeError
from grpclib.client import Channel, Handler
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError
from grpclib.health.v1.health_grpc import HealthStub
from grpclib.health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpclib.protocol import H2Protocol
from yarl import URL

from trimtab.api.game.quality import Exec, Grpc, HttpGet, Probe
from trimtab.api.kinds import POD
from trimtab.api.meta import Model
from trimtab.api.pod import Pod
from trimtab.api.pod_address import BadTargetError, address_of
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube
from trimtab_gameserver.stored import read_json

MESSAGE_LIMIT = 1024
_FLOOD = 256 * 1024  # bytes, after which we stop waiting for the end
_CONNECT_SECONDS = 5
_STDOUT, _STDERR, _STATUS = 1, 2, 3


class Result(NamedTuple):
    passed: bool
    message: str = ""
    timed_out: bool = False
    unreached: bool = False  # the connection failed, where more than a connection was asked for


class _ExecStatus(Model, frozen=True):
    status: str = ""
    reason: str = ""
    message: str = ""


class _Channel(Channel):
    """grpclib reads a message of any length, so a flood has to be cut off under it."""

    def _protocol_factory(self) -> H2Protocol:
        return _BoundedProtocol(Handler(), self._config, self._h2_config)


class _BoundedProtocol(H2Protocol):
    _received = 0

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > _FLOOD:
            self.processor.close("too much data")
        else:
            super().data_received(data)


async def run_probe(probe: Probe, pod: Pod, container: str, kube: Kube, http: aiohttp.ClientSession) -> Result:
    """Raises UnavailableError if the fault lies with the API server or the kubelet, and so says nothing of the pod."""
    late = Result(False, f"no answer in {probe.timeout_seconds} s", timed_out=True)
    if probe.exec:
        return await _exec(probe.exec, pod, container, kube, probe.timeout_seconds) or late
    try:
        async with asyncio.timeout(probe.timeout_seconds):
            if probe.http_get:
                return await _http(probe.http_get, *_target(pod, container, probe.http_get.port), http)
            if probe.grpc:
                return await _grpc(probe.grpc, *_target(pod, container, probe.grpc.port))
            return await _tcp(*_target(pod, container, probe.tcp_socket.port if probe.tcp_socket else 0))
    except TimeoutError:
        return late
    except BadTargetError as error:
        return Result(False, str(error))
    except (
        OSError,
        aiohttp.ClientError,
        ProtocolError,
        StreamTerminatedError,
        ValueError,
        DecodeError,
        AssertionError,
    ) as error:
        # In the same words each time, since a changed message is a write.
        refused = isinstance(getattr(error, "os_error", error), ConnectionRefusedError)
        message = "connection refused" if refused else "the connection failed"
        return Result(False, message, unreached=not probe.tcp_socket)


def _target(pod: Pod, container: str, port: int | str) -> tuple[str, int]:
    declared = found.ports if (found := pod.container(container)) else ()
    named = next((each.container_port for each in declared if each.name == port), None)
    if (number := named or (int(port) if str(port).isdecimal() else 0)) not in range(1, 65536):
        raise BadTargetError(f"the container has no port named {port}")
    return address_of(pod, number), number


async def _exec(action: Exec, pod: Pod, container: str, kube: Kube, seconds: int) -> Result | None:
    query = [("container", container), ("stdout", "true"), ("stderr", "true")]
    query += [("command", word) for word in action.command]
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                connection = kube.websocket(POD.path(*pod.key, "exec"), query, "v4.channel.k8s.io")
                socket = await stack.enter_async_context(connection)
        except TimeoutError:
            raise UnavailableError("the kubelet did not answer") from None
        stack.push_async_callback(_hang_up, socket)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await _read_command(socket)
    return None


async def _read_command(socket: aiohttp.ClientWebSocketResponse) -> Result:
    output, size = bytearray(), 0
    async for frame in socket:
        data = frame.data if isinstance(frame.data, bytes) else b""
        if len(data) > 1 and data[0] == _STATUS:
            return _exit(read_json(data[1:].decode(errors="replace"), _ExecStatus) or _ExecStatus(), output)
        if data and data[0] in (_STDOUT, _STDERR):
            output += data[1 : 1 + MESSAGE_LIMIT - len(output)]
            if (size := size + len(data)) > _FLOOD:
                return Result(False, f"the command wrote more than {_FLOOD // 1024} KiB")
    raise UnavailableError("the kubelet did not finish the command")


async def _hang_up(socket: aiohttp.ClientWebSocketResponse) -> None:
    """A polite close reads on until the other side agrees, which a flood never does."""
    with suppress(TimeoutError):
        async with asyncio.timeout(0.02):
            await socket.close()


def _exit(status: _ExecStatus, output: bytearray) -> Result:
    if status.status == "Success" or status.reason == "NonZeroExitCode":
        return Result(status.status == "Success", _text(output))
    if "OCI runtime exec failed" in status.message:
        return Result(False, "the command cannot be started")
    raise UnavailableError(status.message)


async def _http(action: HttpGet, address: str, port: int, http: aiohttp.ClientSession) -> Result:
    path, _, query = action.path.partition("?")
    url = URL.build(scheme=action.scheme.lower(), host=address, port=port)
    url = url.with_path("/" + path.removeprefix("/")).with_query(query)
    headers = [(each.name, each.value) for each in action.http_headers]
    # As for the kubelet, a pod's certificate proves nothing.
    async with http.get(url, headers=headers, allow_redirects=False, ssl=False) as response:
        try:
            body = await response.content.readexactly(MESSAGE_LIMIT)
        except asyncio.IncompleteReadError as short:
            body = short.partial
        return Result(200 <= response.status < 400, _text(body))


async def _tcp(address: str, port: int) -> Result:
    _, writer = await asyncio.open_connection(address, port)
    writer.transport.abort()
    return Result(True)


async def _grpc(action: Grpc, address: str, port: int) -> Result:
    with closing(_Channel(address, port)) as channel:
        try:
            reply = await HealthStub(channel).Check(HealthCheckRequest(service=action.service))
        except GRPCError as error:
            return Result(False, error.status.name)
    serving = reply.status == HealthCheckResponse.SERVING
    return Result(serving, "SERVING" if serving else "NOT_SERVING")


def _text(output: bytes | bytearray) -> str:
    return output[:MESSAGE_LIMIT].decode(errors="ignore")
