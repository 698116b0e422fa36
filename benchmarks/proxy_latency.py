"""What the measuring sidecar adds to a request, beside the same requests sent straight to the application."""

import asyncio
import http.client
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import quantiles

import aiohttp
from aiohttp import web

from benchmarks.idle_cost import cpu_seconds, megabytes
from trimtab.runtime.health import serving
from trimtab_cli.output import stdout, table
from trimtab_sandbox.startup import answers, until_up
from trimtab_sandbox.supervisor import Supervisor, free_port

REQUESTS = 5000
MESSAGE_MIB = 60


def measure(ports: list[int]) -> list[list[float]]:
    """One request at a time on kept connections, alternating, so that both see the same machine."""
    connections = [http.client.HTTPConnection("127.0.0.1", port) for port in ports]
    took: list[list[float]] = [[] for _ in ports]
    for _ in range(REQUESTS):
        for connection, times in zip(connections, took, strict=True):
            started = time.perf_counter()
            connection.request("GET", "/")
            connection.getresponse().read()
            times.append(time.perf_counter() - started)
    return took


async def echo(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(max_msg_size=0)
    await socket.prepare(request)
    await socket.send_bytes(await socket.receive_bytes())
    await socket.close()
    return socket


async def echo_seconds(port: int) -> float:
    message, url = bytes(MESSAGE_MIB * 2**20), f"http://127.0.0.1:{port}/echo"
    async with aiohttp.ClientSession() as session, session.ws_connect(url, max_msg_size=0) as socket:
        started = time.perf_counter()
        await socket.send_bytes(message)
        assert await socket.receive_bytes() == message
        return time.perf_counter() - started


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


async def main() -> None:
    async def page(_: web.Request) -> web.Response:
        return web.Response(body=b"x" * 1024)

    app, proxy = web.Application(), free_port()
    app.router.add_get("/", page)
    app.router.add_get("/echo", echo)
    with tempfile.TemporaryDirectory() as logs:
        processes = Supervisor(Path(logs))
        async with serving(app, "127.0.0.1", 0) as direct:
            flags = [f"--listen=127.0.0.1:{proxy}", f"--port={direct}"]
            processes.start("proxy", [sys.executable, "-m", "trimtab_cli", "run", "proxy", *flags])
            try:
                await until_up(processes, "proxy", partial(answers, f"http://127.0.0.1:{proxy}/"))
                pid = processes.pids["proxy"]
                before, runs = cpu_seconds(pid), await asyncio.to_thread(measure, [direct, proxy])
                milliseconds = (cpu_seconds(pid) - before) / REQUESTS * 1000
                cost = f"{milliseconds:.2f} ms of CPU a request, and {megabytes(pid):.0f} MB"
                echoes = [min([await echo_seconds(port) for _ in range(3)]) for port in (direct, proxy)]
                peak = peak_megabytes(pid)
            finally:
                await processes.stop_all()
    straight, proxied = (quantiles(times, n=100) for times in runs)
    rows = [
        [f"p{p}", *(f"{ms * 1000:.2f}" for ms in (a, b, b - a)), f"{b / a:.1f}"]
        for p, a, b in ((p, straight[p - 1], proxied[p - 1]) for p in (50, 99))
    ]
    print(f"{REQUESTS} requests for 1 KiB over loopback. The proxy took {cost}.\n")
    stdout.print(table(["", "DIRECT, MS", "PROXIED, MS", "ADDED, MS", "RATIO"], rows), "")
    print(
        f"A WebSocket message of {MESSAGE_MIB} MiB, there and back, took {echoes[0]:.2f} s directly and "
        f"{echoes[1]:.2f} s proxied. The proxy's memory peaked at {peak:.0f} MB."
    )


if __name__ == "__main__":
    asyncio.run(main())
