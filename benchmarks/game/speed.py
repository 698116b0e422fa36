"""Starting a fleet and allocating it, beside a bare client on the same API server with the same credentials."""

import asyncio
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable
from pathlib import Path

import aiohttp
import cyclopts

from benchmarks.game import bare
from benchmarks.game.stage import PODS_PER_NODE, SEATS, SERVICES, server_set, staged
from benchmarks.idle_cost import cpu_seconds
from trimtab.api.game import keys
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab_cli.output import progress, stdout, table
from trimtab_sandbox import manifests
from trimtab_sandbox.sandbox import Options, Sandbox

AT_ONCE = 32
ROUNDS = 4
STRANGERS = "others"  # processes outside the sandbox, which spoil a run


def _machine_seconds() -> float:
    user, nice, system, _idle, _wait, *rest = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + sum(rest)) / os.sysconf("SC_CLK_TCK")


class Meter:
    def __init__(self, sandbox: Sandbox) -> None:
        self._pids = sandbox.describe().pids
        self.seconds = Counter[str]()
        self.cpu: defaultdict[str, Counter[str]] = defaultdict(Counter)

    async def time(self, name: str, *jobs: Awaitable[object]) -> None:
        """Starts only once the last run's stragglers, such as its Events, are done."""
        progress(name)
        while True:
            before = self._read()
            await asyncio.sleep(0.5)
            if (self._read() - before).total() < 0.15:
                break
        before, machine, started = self._read(), _machine_seconds(), time.monotonic()
        await asyncio.gather(*jobs)
        self.seconds[name] += time.monotonic() - started
        self.cpu[name] += (used := self._read() - before)
        self.cpu[name][STRANGERS] += max(0, _machine_seconds() - machine - used.total())

    def _read(self) -> Counter[str]:
        return Counter({name: cpu_seconds(pid) for name, pid in self._pids.items()})


async def measure(sandbox: Sandbox, servers: int) -> Meter:
    meter, credentials = Meter(sandbox), KubeSettings(kubeconfig=f"{sandbox.directory.path}/pki/gameserver.kubeconfig")
    async with (
        staged(sandbox.kube, "bare", "ours") as stage,
        Kube(credentials, "bare") as kube,
        aiohttp.ClientSession(sandbox.describe().allocator, raise_for_status=True) as http,
    ):

        async def post(request_id: str, **fields: object) -> None:
            body = {"namespace": "ours", "requestId": request_id, **fields}
            async with http.post("/v1/allocate", json=body) as response:
                assert (await response.json())["state"] == "Allocated"

        async def ask(number: int) -> None:
            await post(f"match-{number}")

        async def join(number: int) -> None:
            seat = {"seats": {"action": "Increment", "amount": 1}}
            await post(f"player-{number}", selectors=[{"gameServerState": "Allocated"}], counters=seat)

        await meter.time(
            "start, bare",
            bare.start(kube, stage, "bare", servers, AT_ONCE),
            stage.until("bare", servers, keys.STATE, "Ready"),
        )
        await meter.time(
            "start, ours",
            manifests.apply(sandbox.kube, [server_set("ours", servers, counters=SEATS)]),
            stage.until("ours", servers, keys.STATE, "Ready"),
        )
        # In turns, so that a drift in the machine's speed falls on both.
        turns = [range(turn * servers // ROUNDS, (turn + 1) * servers // ROUNDS) for turn in range(ROUNDS)]
        for ids in turns:
            for name, work in (("bare", lambda id_: bare.allocate(kube, stage, "bare", id_)), ("ours", ask)):
                synced = stage.until(name, ids.stop, keys.OPS_STATE, "Allocated")
                await meter.time(f"allocate, {name}", bare.each_of(ids, work, AT_ONCE), synced)
        for ids in turns:
            for name, work in (("bare", lambda id_: bare.backfill(kube, stage, "bare", id_)), ("ours", join)):
                await meter.time(f"backfill, {name}", bare.each_of(ids, work, AT_ONCE))
    return meter


async def main(*, servers: int = 1000) -> None:
    options = Options(nodes=2 * (1 + servers // PODS_PER_NODE), services=SERVICES)
    with tempfile.TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), options, progress) as sandbox:
            meter = await measure(sandbox, servers)
    seconds, names = (
        meter.seconds,
        ("kube-apiserver", "etcd", "nodes", "watcher", "nats", "gameserver", "sandbox", STRANGERS),
    )
    rows = [
        [
            run,
            f"{took:.1f}",
            f"{servers / took:.0f}",
            *(f"{1000 * meter.cpu[run][name] / servers:.1f}" for name in names),
        ]
        for run, took in seconds.items()
    ]
    print(f"{servers} servers; then ms of CPU for each server. The sandbox's own process is the client.\n")
    stdout.width = 120
    stdout.print(table(["", "SECONDS", "A SECOND", *names], rows), "")
    print(f"Starting takes {seconds['start, ours'] / seconds['start, bare']:.2f} times as long as the bare client.")
    print(f"Allocation reaches {seconds['allocate, bare'] / seconds['allocate, ours']:.0%} of the bare client's rate.")
    print(f"Backfill reaches {seconds['backfill, bare'] / seconds['backfill, ours']:.0%} of the bare client's rate.")


if __name__ == "__main__":
    cyclopts.run(main)
