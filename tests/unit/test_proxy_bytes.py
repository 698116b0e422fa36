"""The measuring sidecar between two raw sockets, which see every byte that it passes on."""

import asyncio
import json
import os
import random
import signal
import socket
import struct
import sys
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import aiohttp
import pytest

from tests.waiting import eventually, steady
from trimtab_sandbox.startup import answers, until_up
from trimtab_sandbox.supervisor import Supervisor, free_port

MIB = 2**20
OURS = b"X-Forwarded-For: 127.0.0.1\r\n"
GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
CHUNKS = b"3;name=value\r\nabc\r\n00A\r\n0\r\n\r\n56789\r\n0\r\nX-Sum: 1\r\nx-sum: \xe9\r\n\r\n"
UPGRADE = b"GET /chat HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nCookie: a=1\r\n\r\n"
SWITCHED = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nSet-Cookie: a=2\r\nSet-Cookie: b=3\r\n\r\n"
METRICS = b"GET /metrics/ HTTP/1.1\r\nHost: a\r\n\r\n"


class End:
    def __init__(self, connected):
        self.socket, self._loop = connected, asyncio.get_running_loop()

    async def send(self, data):
        await self._loop.sock_sendall(self.socket, data)

    async def read(self, count=MIB):
        """That many bytes, or all up to the end."""
        data = bytearray()
        async with asyncio.timeout(45):
            while len(data) < count and (piece := await self._loop.sock_recv(self.socket, count - len(data))):
                data += piece
        return bytes(data)

    async def expect(self, data):
        assert await self.read(len(data)) == data

    async def tell(self, other, data, arriving=None):
        await asyncio.gather(self.send(data), other.expect(arriving or data))

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class Bench:
    def __init__(self, listener, port, processes):
        self._listener, self._port, self._processes, self.sockets = listener, port, processes, ExitStack()

    @property
    def pid(self):
        return self._processes.pids["proxy"]

    def client(self):
        connected = self.sockets.enter_context(socket.create_connection(("127.0.0.1", self._port)))
        connected.setblocking(False)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return End(connected)

    async def application(self):
        accepted, _ = await asyncio.wait_for(asyncio.get_running_loop().sock_accept(self._listener), 45)
        return End(self.sockets.enter_context(accepted))

    async def asked(self, request):
        """Both ends, once the application has the request."""
        client = self.client()
        sending = asyncio.create_task(client.send(request))
        application = await self.application()
        await application.expect(forwarded(request))
        await sending
        return client, application

    async def figures(self):
        async with aiohttp.request("GET", f"http://127.0.0.1:{self._port}/metrics/") as response:
            report = await response.json()
        return report["request_count"], report["error_count"], report["in_flight"]

    async def counted(self, requests, errors):
        """Since the test began."""
        await eventually(self.figures, lambda now: now == (self.before[0] + requests, self.before[1] + errors, 0))

    def peak_memory(self):
        return 1024 * int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0])

    def open_files(self):
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))


def forwarded(request):
    return request.replace(b"\r\n\r\n", b"\r\n" + OURS + b"\r\n", 1)


@asynccontextmanager
async def started(logs):
    port, processes = free_port(), Supervisor(logs)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        flags = [f"--listen=127.0.0.1:{port}", f"--port={listener.getsockname()[1]}", "--window-size=1h"]
        processes.start("proxy", [sys.executable, "-m", "trimtab_cli", "run", "proxy", *flags])
        bench = Bench(listener, port, processes)
        try:
            await until_up(processes, "proxy", partial(answers, f"http://127.0.0.1:{port}/metrics/"))
            bench.files = bench.open_files()
            yield bench
        finally:
            bench.sockets.close()
            await processes.stop_all()
    assert "Traceback" not in processes.log_of("proxy").read_text()


@pytest.fixture(scope="module")
async def shared(tmp_path_factory):
    async with started(tmp_path_factory.mktemp("proxy")) as bench:
        yield bench


@pytest.fixture
async def proxy(shared):
    shared.before = await shared.figures()
    with shared.sockets:
        yield shared
    await eventually(shared.open_files, lambda count: count <= shared.files, every=0.01)


def asking(line, rest=b"\r\n"):
    return line + b" HTTP/1.1\r\nHost: a\r\n" + rest


EXCHANGES = {
    "a POST to /metrics/": (asking(b"POST /metrics/", b"Content-Length: 2\r\n\r\nhi"), OK),
    "a PUT to one of our keys": (asking(b"PUT /metric/throughput"), OK),
    "a path under /metrics/": (asking(b"GET /metrics/job/a"), OK),
    "a query on /metrics/": (asking(b"GET /metrics/?format=text"), OK),
    "/metrics": (asking(b"GET /metrics"), OK),
    "a key that we lack": (asking(b"GET /metric/visits"), OK),
    "HEAD": (asking(b"HEAD /metrics/"), b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
    "HEAD of a stream": (asking(b"HEAD /"), b"HTTP/1.1 200 OK\r\n" + CHUNKED),
    "304": (GET, b"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n"),
    "204 with no reason": (GET, b"HTTP/1.1 204\r\n\r\n"),
    "an unknown method": (asking(b"brew-2 /"), OK),
    "the whole server": (asking(b"OPTIONS *"), OK),
    "an absolute target": (asking(b"GET http://shop.example/a?b"), OK),
    "an odd target": (asking(b"GET //a/../%zz%2f\xff|{} ?#x"), OK),
    "case, order, repeats and Latin-1": (
        asking(b"GET /", b"x-b:1\r\nX-A:  caf\xe9 \r\nX-B: 2\r\nEmpty:\r\nX-Folded: a\r\n b\r\n\r\n"),
        b"HTTP/1.1 299 Tr\xe8s bien\r\nx-b: \xff\r\nX-A: 1\r\nX-B: 2\r\ncontent-LENGTH: 0\r\n\r\n",
    ),
    "headers about the connection": (asking(b"GET /", b"Connection: TE, X-A\r\nTE: trailers\r\nX-A: 1\r\n\r\n"), OK),
    "a long header": (asking(b"GET /", b"Cookie: " + b"a" * 200_000 + b"\r\n\r\n"), OK),
    "chunks and trailers": (asking(b"POST /", CHUNKED + CHUNKS), b"HTTP/1.1 200 OK\r\n" + CHUNKED + CHUNKS),
    "our GET as a body": (
        asking(b"POST /", b"Content-Length: %d\r\n\r\n%s" % (len(METRICS), METRICS)),
        OK,
    ),
    "early hints": (GET, b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK),
    "an upgrade that is declined": (asking(b"GET /", b"Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n"), OK),
    "HTTP/1.0, kept alive": (b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", OK),
    "a blank line first": (b"\r\n" + GET, b"\r\n" + OK),
}


@pytest.mark.parametrize(("sent", "response"), EXCHANGES.values(), ids=list(EXCHANGES))
async def test_an_exchange_passes_unchanged_and_the_next_is_understood(proxy, sent, response):
    client, application = await proxy.asked(sent)
    await application.tell(client, response)
    await client.tell(application, GET, forwarded(GET))
    await application.tell(client, OK)
    await proxy.counted(2, errors=0)


async def test_bytes_may_come_one_at_a_time_and_chunks_are_not_held_back(proxy):
    client, head = proxy.client(), asking(b"POST /", CHUNKED)
    for byte in head:
        await client.send(bytes([byte]))
        await asyncio.sleep(0.001)
    application = await proxy.application()
    await application.expect(forwarded(head))
    await application.tell(client, b"HTTP/1.1 200 OK\r\n" + CHUNKED)
    for byte in CHUNKS:
        await client.tell(application, bytes([byte]))
        await application.tell(client, bytes([byte]))
    await proxy.counted(1, errors=0)


async def test_the_client_is_added_to_the_last_forwarded_for(proxy):
    request = asking(b"GET /", b"x-forwarded-for: 192.0.2.1\r\nX-FORWARDED-FOR: 192.0.2.2%s\r\nA: b\r\n\r\n")
    await proxy.client().send(request % b"")
    await (await proxy.application()).expect(request % b", 127.0.0.1")


async def test_the_application_decides_whether_an_upload_may_continue(proxy):
    head = asking(b"PUT /", b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    client, application = await proxy.asked(head)
    await application.tell(client, b"HTTP/1.1 100 Go on\r\n\r\n")
    await client.tell(application, b"hi")
    await application.tell(client, OK)
    await client.tell(application, head, forwarded(head))
    await application.tell(client, b"HTTP/1.1 417 No\r\nContent-Length: 0\r\n\r\n")
    await proxy.counted(2, errors=0)


async def test_a_refusal_in_the_middle_of_an_upload_arrives(proxy):
    refusal = b"HTTP/1.1 413 Too large\r\nContent-Length: 0\r\n\r\n"
    client, application = await proxy.asked(asking(b"PUT /", b"Content-Length: 99999999\r\n\r\n"))
    upload = asyncio.create_task(client.send(bytes(32 * MIB)))
    await application.read(1000)
    await application.send(refusal)
    application.socket.close()
    await client.expect(refusal)
    with suppress(ConnectionError):
        await upload
    await proxy.counted(1, errors=0)


async def test_pipelined_requests_keep_their_order_around_our_own(proxy):
    client = proxy.client()
    await client.send(GET * 3 + b"GET /metric/in_flight HTTP/1.1\r\n\r\n" + GET * 300)
    application = await proxy.application()
    await application.expect(forwarded(GET) * 3)
    await application.send(OK * 3)
    for _ in range(300):
        await application.expect(forwarded(GET))
        await application.send(OK)
    application.socket.close()
    before, ours, after = (await client.read()).partition(b"HTTP/1.1 200 OK\r\nContent-Type: application/json")
    assert (before, bool(ours), after.partition(b"}")[2]) == (OK * 3, True, OK * 300)
    await proxy.counted(303, errors=0)


async def test_http_1_0_ends_with_the_connection(proxy):
    client, application = await proxy.asked(b"GET / HTTP/1.0\r\n\r\n")
    await application.send(b"HTTP/1.0 200 OK\r\n\r\nall of it")
    application.socket.close()
    assert await client.read() == b"HTTP/1.0 200 OK\r\n\r\nall of it"
    await proxy.counted(1, errors=0)

    await (client := proxy.client()).send(b"GET /metric/in_flight HTTP/1.0\r\n\r\n")
    assert json.loads((await client.read()).partition(b"\r\n\r\n")[2]) == {"in_flight": 0}


async def test_a_client_that_has_stopped_sending_gets_its_response(proxy):
    client, application = await proxy.asked(GET)
    client.socket.shutdown(socket.SHUT_WR)
    assert await application.read() == b""
    await application.tell(client, OK)


@pytest.mark.parametrize("response", [OK, b""], ids=["answered too late", "never answered"])
async def test_a_client_that_hangs_up_is_an_error(proxy, response):
    client, application = await proxy.asked(GET)
    client.socket.close()
    assert await application.read() == b""
    await application.send(response)
    await proxy.counted(1, errors=1)


TUNNELS = {
    "a WebSocket": (UPGRADE, SWITCHED),
    "any upgrade": (UPGRADE.replace(b"websocket", b"SPDY/3.1"), SWITCHED.replace(b"websocket", b"SPDY/3.1")),
    "CONNECT": (asking(b"CONNECT shop.example:443"), b"HTTP/1.1 200 OK\r\n\r\n"),
}


@pytest.mark.parametrize(("sent", "response"), TUNNELS.values(), ids=list(TUNNELS))
@pytest.mark.parametrize("first_to_end", [0, 1], ids=["the client ends first", "the application does"])
async def test_a_tunnel_carries_any_bytes_and_is_not_timed(proxy, sent, response, first_to_end):
    client, application = ends = await proxy.asked(sent)
    await client.send(METRICS)  # before it knows of the switch
    await application.tell(client, response + b"\x81\xff")
    await application.expect(METRICS)
    await proxy.counted(0, errors=0)
    done, other = ends[first_to_end], ends[1 - first_to_end]
    done.socket.shutdown(socket.SHUT_WR)
    assert await other.read() == b""
    await other.tell(done, bytes(range(256)))


async def test_http_2_is_a_tunnel(proxy):
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
    await (client := proxy.client()).send(preface)
    application = await proxy.application()
    await application.expect(preface)
    await application.tell(client, b"\0\0\0\4\1\0\0\0\0")


FAILURES = {
    "gRPC-Web, at once": (b"HTTP/1.1 200 OK\r\nGrpc-Status: 14\r\nContent-Length: 0\r\n\r\n", 1),
    "in a trailer": (b"HTTP/1.1 200 OK\r\n" + CHUNKED + b"0\r\ngrpc-status: 13\r\n\r\n", 1),
    "the caller's own fault": (b"HTTP/1.1 200 OK\r\ngrpc-status: 5\r\nContent-Length: 0\r\n\r\n", 0),
    "cut short": (OK[:-1], 1),
}


@pytest.mark.parametrize(("response", "errors"), FAILURES.values(), ids=list(FAILURES))
async def test_a_failure_with_the_status_200_is_an_error(proxy, response, errors):
    client, application = await proxy.asked(GET)
    await application.send(response)
    application.socket.close()
    assert await client.read() == response
    await proxy.counted(1, errors)


async def test_a_reset_is_passed_on_where_an_end_would_look_complete(proxy):
    client, application = await proxy.asked(GET)
    await application.tell(client, b"HTTP/1.0 200 OK\r\n\r\nhalf")
    application.reset()
    with pytest.raises(ConnectionResetError):
        await client.read()
    await proxy.counted(1, errors=1)


@pytest.mark.parametrize("response", [b"", b"SSH-2.0-x\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\n"])
async def test_an_application_that_gives_no_http_is_a_502(proxy, response):
    client, application = await proxy.asked(GET)
    await application.send(response)
    application.socket.close()
    assert (await client.read()).startswith(b"HTTP/1.1 502 ")
    await proxy.counted(1, errors=1)


@pytest.mark.parametrize("farewell", [b"", b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n"])
async def test_the_end_of_an_idle_connection_is_passed_on(proxy, farewell):
    client, application = await proxy.asked(GET)
    await application.tell(client, OK)
    await application.send(farewell)
    application.socket.close()
    assert await client.read() == farewell
    await proxy.counted(1, errors=0)


REFUSED = {
    "two lengths": (asking(b"POST /", b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n"), 400),
    "a length and chunks": (asking(b"POST /", b"Content-Length: 1\r\n" + CHUNKED), 400),
    "a negative length": (asking(b"POST /", b"Content-Length: -1\r\n\r\n"), 400),
    "a coding with no end": (asking(b"POST /", b"Transfer-Encoding: gzip\r\n\r\n"), 400),
    "TLS": (b"\x16\x03\x01\x02\x00", 400),
    "a head without end": (asking(b"GET /", b"A: b\r\n" * 200_000), 431),
}


@pytest.mark.parametrize(("sent", "status"), REFUSED.values(), ids=list(REFUSED))
async def test_a_request_of_doubtful_length_is_refused(proxy, sent, status):
    await (client := proxy.client()).send(sent)
    await client.expect(b"HTTP/1.1 %d " % status)


async def test_a_malformed_chunk_is_refused(proxy):
    client, application = await proxy.asked(asking(b"POST /", CHUNKED))
    await client.send(b"zz\r\n")
    assert await application.read() == b""
    application.socket.close()
    await client.expect(b"HTTP/1.1 400 ")


HUGE = {
    "an upload": (asking(b"PUT /", b"Content-Length: %d\r\n\r\n" % (60 * MIB)), b"", 0),
    "a download in one chunk": (GET, b"HTTP/1.1 200 OK\r\n" + CHUNKED + b"%x\r\n" % (60 * MIB), 1),
    "a WebSocket message": (UPGRADE, SWITCHED + b"\x82\x7f" + (60 * MIB).to_bytes(8), 1),
}


@pytest.mark.parametrize(("sent", "response", "sender"), HUGE.values(), ids=list(HUGE))
async def test_a_slow_reader_holds_up_the_sender_and_costs_no_memory(proxy, sent, response, sender):
    client, application = ends = await proxy.asked(sent)
    await application.tell(client, response)
    before, block, blocks_sent = proxy.peak_memory(), random.Random(0).randbytes(MIB), 0

    async def send():
        nonlocal blocks_sent
        while blocks_sent < 60:
            await ends[sender].send(block)
            blocks_sent += 1

    sending = asyncio.create_task(send())
    assert await steady(lambda: blocks_sent, 0.3) < 60
    assert all([await ends[1 - sender].read(MIB) == block for _ in range(60)])
    await sending
    assert proxy.peak_memory() - before < 8 * MIB


async def test_a_request_under_way_outlives_the_signal_to_stop(tmp_path):
    async with started(tmp_path) as proxy:
        idle, (client, application) = proxy.client(), await proxy.asked(GET)
        os.kill(proxy.pid, signal.SIGTERM)
        assert await idle.read() == b""
        await application.send(OK)
        assert await client.read() == OK
