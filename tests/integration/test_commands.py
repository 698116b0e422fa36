"""The commands that start clusters of their own."""

import asyncio
import json
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE
from functools import partial
from pathlib import Path

from tests.commands import attempt_trimtab
from tests.docs import example
from tests.programs import TRIMTAB, run
from tests.waiting import eventually

WORLD_CUP = Path("../shared/data/load/worldcup98.csv")


def alive(pid):
    return Path(f"/proc/{pid}").exists() and "zombie" not in Path(f"/proc/{pid}/status").read_text()


async def test_the_sandbox_as_the_docs_use_it(tmp_path):
    *session, down = example("docs/sandbox.md", "sh").replace("/tmp/sandbox", str(tmp_path)).splitlines()
    shell = partial(run, "sh", "-ec", env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})

    def described():
        return json.loads((tmp_path / "sandbox.json").read_text())

    try:
        output = await shell("\n".join(session))
        assert re.search(r"^checkout +200ms .* True +Active", output, re.MULTILINE)
        assert re.search(r"^resizer .* 64 .* ready", output, re.MULTILINE)
        assert described().keys() >= {"kubeconfig", "bin", "nats", "natsStore", "pids"}
        assert (await attempt_trimtab("sandbox", "up", f"--dir={tmp_path}", "--detach")).code == 2

        killed = described()["pids"]["nats"]
        os.kill(killed, signal.SIGKILL)
        pids = (await eventually(described, lambda now: now["pids"].get("nats", killed) != killed))["pids"]
    finally:
        await shell(down)
    await eventually(lambda: [name for name, pid in pids.items() if alive(pid)], lambda left: not left, within=15)


async def test_the_demo_sums_up_and_leaves_nothing_behind_on_ctrl_c(tmp_path):
    trace = ["--trace", str(WORLD_CUP)] if WORLD_CUP.exists() else []
    command = [*TRIMTAB, "demo", "--duration=60", "--output=json", *trace]
    demo = await asyncio.create_subprocess_exec(
        *command, stdout=PIPE, stderr=PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    while b"NodeFull" not in (line := await demo.stderr.readline()):
        assert line, "the demo ended early"
    while not re.search(rb"shop [1-4] replicas . lobby [1-5] playing", line):
        line = await demo.stderr.readline()
        assert line, "the demo ended early"
    pids = json.loads(next(tmp_path.glob("*/sandbox.json")).read_text())["pids"]
    demo.send_signal(signal.SIGINT)
    output, _ = await demo.communicate()

    summary = json.loads(output)
    assert (demo.returncode, summary["restarts"]) == (0, 0)
    assert summary["resizes"] > 0
    assert 0 < summary["lateShare"] < 1
    (checkout,) = (each for each in summary["workloads"] if each["name"] == "checkout")
    assert summary["hpa"]["resizes"] == 0 < summary["hpa"]["meanCores"]
    assert summary["coresSaved"] == summary["hpa"]["meanCores"] - checkout["meanCores"]
    assert not any(map(alive, pids.values()))
    assert not list(tmp_path.iterdir())
