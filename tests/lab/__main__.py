"""Runs real software on a real kubelet, beside unmanaged twins. Exits with 1 if a claim of docs/lab.md fails."""

import argparse
import signal
import sys
from pathlib import Path

import uvloop

from tests.e2e.chart import IMAGE
from tests.lab import report
from tests.lab.run import play
from tests.lab.scenes import SCENES
from tests.lab.verdicts import judge, judge_machine


def main() -> int:
    known = {scene.name: scene for scene in SCENES}
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="scene", help=f"any of {', '.join(known)}; otherwise all")
    parser.add_argument("--seed", type=int, default=1, help="of the arrivals")
    parser.add_argument("--output", type=Path, metavar="DIR", help="keep timelines, logs, Events and statuses here")
    parser.add_argument("--image", default=IMAGE, metavar="NAME:TAG", help="the build of trimtab to judge")
    parser.add_argument("--agent", action="store_true", help="install the node agent too")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.scenes if name not in known]:
        parser.error(f"{unknown[0]} is not a scene; choose from {', '.join(known)}")
    if ":" not in arguments.image:
        parser.error(f"--image: {arguments.image} has no tag; write it as {IMAGE} is")
    if arguments.output:
        arguments.output.mkdir(parents=True, exist_ok=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is removed
    scenes = [scene for scene in SCENES if scene.name in (arguments.scenes or known)]
    try:
        records, machine = uvloop.run(
            play(scenes, arguments.seed, arguments.image, arguments.output, agent=arguments.agent)
        )
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    verdicts = list(judge(records))
    text = "\n\n".join([report.summary(records, verdicts), report.findings(verdicts), judge_machine(machine)])
    print(text)
    if arguments.output:
        (arguments.output / "report.txt").write_text(text + "\n")
    return 0 if all(verdict.holds for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
