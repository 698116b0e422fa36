"""Memory and CPU of the SDK's sidecar in a quiet match, beside a bare Python event loop in the same run."""

import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks.idle_cost import cpu_seconds, megabytes
from tests.game.arena import Arena, Watch
from tests.game.sdk_clients import Grpc, Sidecar
from trimtab_cli.output import progress, stdout, table
from trimtab_sandbox.sandbox import Options, Sandbox
from trimtab_sandbox.sdk_sidecar import sidecar_arguments

SECONDS = 60
HEALTH_SECONDS = 2  # as in Agones' examples
PEER = "a bare event loop"


def private_megabytes(pid: int) -> float:
    """What one more sidecar costs a node. The rest is files, which its sidecars share."""
    (line,) = (each for each in Path(f"/proc/{pid}/status").read_text().splitlines() if each.startswith("RssAnon"))
    return int(line.split()[1]) * 1024 / 1e6


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with (
            Sandbox(Path(folder), Options(nodes=1, services="watcher,gameserver"), progress) as sandbox,
            Watch(sandbox.kube) as watch,
            Arena(sandbox, watch) as arena,
        ):
            await arena.create(1, sdkServer={})
            await arena.until(arena.games)
            arguments = await arena.until(lambda: sidecar_arguments(sandbox.kube, arena.key(0), Path(folder)))
            sandbox.supervisor.start("peer", [sys.executable, "-c", "import asyncio; asyncio.run(asyncio.sleep(999))"])
            async with Sidecar(folder, arguments) as sidecar, Grpc.to(sidecar) as game:
                views = game.watch()
                await anext(views)
                await game.call("Allocate")
                pids = {"the sidecar": sidecar.pid, PEER: sandbox.supervisor.pids["peer"]}
                start = {name: cpu_seconds(pid) for name, pid in pids.items()}
                await game.health(SECONDS // HEALTH_SECONDS, every=HEALTH_SECONDS)
                rows = [
                    [
                        name,
                        f"{megabytes(pid):.0f}",
                        f"{private_megabytes(pid):.0f}",
                        f"{start[name]:.2f}",
                        f"{1000 * (cpu_seconds(pid) - start[name]) / SECONDS:.2f}",
                    ]
                    for name, pid in pids.items()
                ]
                assert await game.state() == "Allocated"
    print(f"{SECONDS} s with an open watch, and Health every {HEALTH_SECONDS} s.\n")
    stdout.print(table(["", "RESIDENT MB", "PRIVATE MB", "CPU SECONDS TO START", "MILLICORES"], rows), "")


if __name__ == "__main__":
    asyncio.run(main())
