"""CPU and memory of the agent for a full node, beside a plain loop that only reads the same files each second.

It makes real cgroups under a folder of its own, each with a process that wakes twice a second, so it needs root. Exits
with 1 if the agent takes more than 15m or 60 MB.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks.idle_cost import cpu_seconds, megabytes
from trimtab.bus.connection import Bus, BusSettings
from trimtab.messages.agents import ASSIGNMENTS, READINGS, AssignedContainer, Assignment
from trimtab_agent.tree import tree_at
from trimtab_cli.output import progress
from trimtab_sandbox import binaries
from trimtab_sandbox.supervisor import Supervisor, free_port

ROOT = Path("/sys/fs/cgroup")
PERIOD, WARM_UP = 5, 15
MOST_MILLICORES, MOST_MEGABYTES = 15, 60
WAKER = ["bash", "-c", "while read -t 0.5 || (($? > 128)); do :; done"]
PLAIN_FILES = ("cpu.stat", "cpuacct.usage", "memory.stat", "memory.current", "memory.usage_in_bytes", "*.pressure")


@contextmanager
def containers(count: int) -> Iterator[dict[str, list[Path]]]:
    """Each one's folders, by its ID."""
    tree, made = tree_at(ROOT), {}
    mounts = [Path(mount) for mount in set(tree[1:]) if Path(mount).exists()]
    with ExitStack() as stack:
        for number in range(count):
            id_ = f"{number:064x}"
            made[id_] = [mount / f"trimtab-benchmark-{os.getpid()}" / f"pod{number}" / id_ for mount in mounts]
            for folder in (each for last in made[id_] for each in (last.parent.parent, last.parent, last)):
                if not folder.exists():
                    folder.mkdir()
                    stack.callback(folder.rmdir)
                    if tree.version == 2 and folder.name != id_:
                        (folder / "cgroup.subtree_control").write_text("+cpu +memory")
            process = stack.enter_context(subprocess.Popen(WAKER, stdin=subprocess.PIPE))
            for folder in made[id_]:
                (folder / "cgroup.procs").write_text(str(process.pid))
                for name, quota in (("cpu.max", "50000 100000"), ("cpu.cfs_quota_us", "50000")):
                    if (folder / name).exists():
                        (folder / name).write_text(quota)
        yield made


def read_plainly(files: list[Path]) -> float:
    """The CPU seconds that it took."""
    started = time.thread_time()
    for file in files:
        with suppress(OSError):
            file.read_bytes()
    return time.thread_time() - started


async def measure(made: dict[str, list[Path]], seconds: int, processes: Supervisor) -> bool:
    url = f"127.0.0.1:{(port := free_port())}"
    processes.start("nats", [await binaries.from_debian("nats-server", progress), "-a", "127.0.0.1", "-p", str(port)])
    processes.start("agent", [sys.executable, "-m", "trimtab_cli", "run", "agent", "--node=n", f"--nats-url={url}"])
    bus = Bus(BusSettings(nats_url=url), "benchmark")
    await bus.connect()
    reports = await bus.client.subscribe(READINGS.name("n", "period"))
    assignment = Assignment(PERIOD, 0, tuple(AssignedContainer(id_, f"shop/web-{id_[-4:]}/app") for id_ in made))
    files = [file for folders in made.values() for each in folders for name in PLAIN_FILES for file in each.glob(name)]

    async def run_for(duration: float) -> float:
        """Returns the plain loop's CPU seconds a second."""
        costs, end = [], time.monotonic() + duration
        while time.monotonic() < end:
            await bus.send(ASSIGNMENTS, ("n",), assignment)
            last = READINGS.decode((await reports.next_msg(timeout=120)).data)
            await asyncio.sleep(0.5)
            costs.append(read_plainly(files))
        assert sum(each.usage is not None for each in last.containers) == len(made), "some containers were not read"
        return sum(costs) / len(costs)

    await reports.next_msg(timeout=120)
    await run_for(WARM_UP)
    pid = processes.pids["agent"]
    before, started = cpu_seconds(pid), time.monotonic()
    plain = 1000 * await run_for(seconds)
    millicores, resident = 1000 * (cpu_seconds(pid) - before) / (time.monotonic() - started), megabytes(pid)
    await bus.close()
    print(f"{len(made)} containers on cgroup v{tree_at(ROOT).version}, for {seconds} s")
    print(
        f"The agent: {millicores:.1f}m, {millicores / plain:.2f} times the plain loop's {plain:.1f}m; {resident:.1f} MB"
    )
    return millicores <= MOST_MILLICORES and resident <= MOST_MEGABYTES


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--containers", type=int, default=110)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, containers(arguments.containers) as made:
        processes = Supervisor(Path(folder))
        try:
            return 0 if await measure(made, arguments.seconds, processes) else 1
        finally:
            await processes.stop_all()


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
