"""The measuring sidecar, as a process in front of a real application."""

import asyncio
import gzip
import os
import sys
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from tests.waiting import eventually
from trimtab.metrics.sidecar import Scraper
from trimtab.runtime.health import serving
from trimtab_sandbox.startup import answers, until_up
from trimtab_sandbox.supervisor import Supervisor, free_port

ZIPPED = gzip.compress(b"hello")


async def application(request):
    match request.path:
        case "/slow":
            await asyncio.sleep(float(request.query["seconds"]))
        case "/fail":
            return web.Response(status=503)
        case "/moved":
            return web.Response(status=302, headers=[("Location", "/x"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")])
        case "/zipped":
            return web.Response(body=ZIPPED, headers={"Content-Encoding": "gzip"})
        case "/cut":
            response = web.StreamResponse()
            await response.prepare(request)
            await response.write(b"half")
            request.transport.abort()
            return response
        case "/events":
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(request)
            await response.write(b"data: hi\n\n")
            while request.transport:
                await response.write(b": still here\n\n")
                await asyncio.sleep(0.05)
            return response
        case "/socket":
            socket = web.WebSocketResponse(protocols=["chat"])
            await socket.prepare(request)
            await socket.send_str((await socket.receive_str()).upper())
            await socket.close(code=4001)
            return socket
    seen = {"target": request.raw_path, "headers": dict(request.headers), "size": len(await request.read())}
    return web.json_response(seen)


@asynccontextmanager
async def proxy_to(port, logs, *flags):
    listen, processes = f"127.0.0.1:{free_port()}", Supervisor(logs)
    kosmos = {"ADDRESS": "localhost", "PORT": str(port), "WINDOW_SIZE": "30s", "WINDOW_GRANULARITY": "1ms"}
    processes.start(
        "proxy",
        [sys.executable, "-m", "trimtab_cli", "run", "proxy", f"--listen={listen}", *flags],
        os.environ | kosmos,
    )
    try:
        await until_up(processes, "proxy", partial(answers, f"http://{listen}/metrics/"))
        async with aiohttp.ClientSession(
            f"http://{listen}", auto_decompress=False, cookie_jar=aiohttp.DummyCookieJar()
        ) as client:
            yield client
    finally:
        await processes.stop_all()


@pytest.fixture(scope="module")
async def application_port():
    app = web.Application(client_max_size=2**24)
    app.router.add_route("*", "/{path:.*}", application)
    async with serving(app, "127.0.0.1", 0) as port:
        yield port


@pytest.fixture(scope="module")
async def client(application_port, tmp_path_factory):
    async with proxy_to(application_port, tmp_path_factory.mktemp("proxy")) as session:
        yield session


async def read(client, path):
    async with client.get(path) as response:
        return await response.json()


async def test_a_request_arrives_as_it_was_sent(client):
    headers = {
        "Host": "shop.example",
        "X-Token": "t",
        "X-Forwarded-For": "192.0.2.1",
    }
    target = URL("/a%2Fb//c?x=%20&x=2", encoded=True)
    async with client.post(target, data=b"x" * 900_000, headers=headers, expect100=True) as response:
        seen = await response.json()
    assert (seen["target"], seen["size"]) == (str(target), 900_000)
    assert (seen["headers"]["Host"], seen["headers"]["X-Token"]) == ("shop.example", "t")
    assert seen["headers"]["X-Forwarded-For"] == "192.0.2.1, 127.0.0.1"


async def test_a_response_leaves_as_it_was_made_and_its_cookies_go_to_no_one_else(client):
    async with client.get("/moved", allow_redirects=False) as response:
        assert (response.status, response.headers.getall("Set-Cookie")) == (302, ["a=1", "b=2"])
    async with client.get("/zipped") as response:
        assert await response.read() == ZIPPED
    assert "Cookie" not in (await read(client, "/"))["headers"]


async def test_a_response_that_is_cut_short_does_not_look_complete(client):
    with pytest.raises(aiohttp.ClientError):
        await read(client, "/cut")


async def test_websockets_pass(client):
    async with client.ws_connect("/socket", protocols=["chat"]) as socket:
        await socket.send_str("hi")
        assert (socket.protocol, await socket.receive_str(), (await socket.receive()).data) == ("chat", "HI", 4001)


async def test_counts_requests_errors_and_those_in_flight(application_port, tmp_path):
    async with proxy_to(application_port, tmp_path) as client:
        for path in ("/slow?seconds=0.2", "/fail"):
            async with client.get(path) as response:
                await response.read()
        hanging = asyncio.create_task(read(client, "/slow?seconds=60"))
        report = await eventually(
            partial(read, client, "/metrics/"), lambda now: (now["in_flight"], now["request_count"]) == (1, 2)
        )
        assert (report["error_count"], report["throughput"]) == (1, pytest.approx(2 / 30))
        assert report["response_time"] >= 100
        assert await read(client, "/metric/request_count") == {"request_count": 2}

        hanging.cancel()
        await eventually(
            partial(read, client, "/metrics/"), lambda now: (now["in_flight"], now["error_count"]) == (0, 2)
        )


async def test_an_event_stream_is_neither_in_flight_nor_timed(application_port, tmp_path):
    async with proxy_to(application_port, tmp_path) as client:
        async with client.get("/events") as response:
            assert await response.content.readline() == b"data: hi\n"
            assert (await read(client, "/metrics/"))["in_flight"] == 0
        assert (await read(client, "/metrics/"))["request_count"] == 0


async def test_a_separate_metrics_port_leaves_the_application_its_own(application_port, tmp_path):
    port = free_port()
    async with proxy_to(application_port, tmp_path, f"--metrics-listen=127.0.0.1:{port}") as client:
        assert (await read(client, "/metrics/"))["target"] == "/metrics/"
        assert (await Scraper().scrape("127.0.0.1", port, 10)).window == pytest.approx(30)


async def test_an_application_that_is_down_is_a_502_and_an_error(tmp_path):
    async with proxy_to(free_port(), tmp_path) as client:
        async with client.get("/") as response:
            assert response.status == 502
        assert (await read(client, "/metrics/"))["error_count"] == 1
