"""Runs real software with the node agent and no sidecar. Exits with 1 if a figure of docs/lab.md is out of bounds."""

import argparse
import asyncio
import signal
import sys
from pathlib import Path

import uvloop

from tests.e2e.chart import IMAGE
from tests.lab import report
from tests.lab.agent.quotas import Quota, watch_quota
from tests.lab.agent.scenes import SECONDS, SHORT_SECONDS, scenes
from tests.lab.agent.verdicts import judge
from tests.lab.run import Lab, deployed
from tests.lab.verdicts import judge_machine


async def play(seconds: int, seed: int, output: Path | None) -> tuple[Lab, list[Quota]]:
    async with deployed(scenes(seconds), IMAGE, output, agent=True) as lab:
        _, quotas = await asyncio.gather(lab.play(seed), watch_quota(lab, "surge-cpu"))
    return lab, quotas


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.lab.agent", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the arrivals")
    parser.add_argument("--output", type=Path, metavar="DIR", help="keep timelines, logs, Events and statuses here")
    parser.add_argument("--short", action="store_true", help="play for 3 minutes, to try the set-up and not to judge")
    arguments = parser.parse_args()
    if arguments.output:
        arguments.output.mkdir(parents=True, exist_ok=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is removed
    try:
        lab, quotas = uvloop.run(play(SHORT_SECONDS if arguments.short else SECONDS, arguments.seed, arguments.output))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    verdicts = judge(lab.records, quotas)
    summary = report.summary(list(lab.records.values()), [])
    text = "\n\n".join([summary, "\n".join(map(str, verdicts)), judge_machine(lab.machine)])
    print(text)
    if arguments.output:
        (arguments.output / "report.txt").write_text(text + "\n")
        changes = "".join(f"{quota.since:.2f} {quota.millicores}m\n" for quota in quotas)
        (arguments.output / "timelines" / "surge-cpu-quota.txt").write_text(changes)
    return 0 if all(verdict.holds for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
