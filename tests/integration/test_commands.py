"""The commands that start clusters of their own."""

import asyncio
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

from tests.waiting import eventually

WORLD_CUP = Path("../shared/data/load/worldcup98.csv")


async def start(*arguments, **options):
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "trimtab_cli", *arguments, stdout=PIPE, stderr=PIPE, **options
    )


async def trimtab(*arguments):
    process = await start(*arguments)
    output, errors = await process.communicate()
    return process.returncode, output.decode(), errors.decode()


def alive(pid):
    return Path(f"/proc/{pid}").exists() and "zombie" not in Path(f"/proc/{pid}/status").read_text()


async def test_sandbox_up_and_down(tmp_path):
    code, output, errors = await trimtab("sandbox", "up", f"--dir={tmp_path}", "--nodes=1", "--detach", "--output=json")
    assert code == 0, errors
    described = lambda: json.loads((tmp_path / "sandbox.json").read_text())  # noqa: E731
    try:
        assert json.loads(output).keys() >= {"kubeconfig", "bin", "nats", "natsStore", "pids"}
        code, output, _ = await trimtab("status", f"--nats-url={described()['nats']}", "--output=json")
        assert [service["name"] for service in json.loads(output)["services"]] == [
            "watcher",
            "recommender",
            "contention",
            "resizer",
        ]
        assert (await trimtab("sandbox", "up", f"--dir={tmp_path}", "--detach"))[0] == 2

        killed = described()["pids"]["nats"]
        os.kill(killed, signal.SIGKILL)
        pids = (await eventually(described, lambda now: now["pids"].get("nats", killed) != killed))["pids"]
    finally:
        code, _, errors = await trimtab("sandbox", "down", f"--dir={tmp_path}")
    assert code == 0, errors
    await eventually(lambda: [name for name, pid in pids.items() if alive(pid)], lambda left: not left, within=5)


async def test_the_demo_sums_up_and_leaves_nothing_behind_on_ctrl_c(tmp_path):
    trace = ["--trace", str(WORLD_CUP)] if WORLD_CUP.exists() else []
    demo = await start("demo", "--duration=50", "--output=json", *trace, env=os.environ | {"TMPDIR": str(tmp_path)})
    while b"NotCPUBound" not in (line := await demo.stderr.readline()):
        assert line, "the demo ended early"
    pids = json.loads(next(tmp_path.glob("*/sandbox.json")).read_text())["pids"]
    demo.send_signal(signal.SIGINT)
    output, _ = await demo.communicate()

    summary = json.loads(output)
    assert (demo.returncode, summary["restarts"]) == (0, 0)
    assert summary["resizes"] > 0
    assert 0 < summary["lateShare"] < 1
    assert not any(map(alive, pids.values()))
    assert not list(tmp_path.iterdir())
