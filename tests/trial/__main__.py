"""Makes the runs of the trial that have no result yet, and prints the table of all that have. See docs/trial.md."""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import uvloop

from tests.trial import arrivals
from tests.trial.plan import FULL, OURS, PILOT, SERVICES, Result, Run, Timing, pending
from tests.trial.play import SpoiledError, play
from tests.trial.report import PEERS, report
from trimtab.errors import InputError
from trimtab_cli.output import progress
from trimtab_workload.trace import read_trace


def main() -> int:
    arguments = _parser().parse_args()
    timing = PILOT if arguments.pilot else FULL
    folder = arguments.output / "pilot" if arguments.pilot else arguments.output
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is removed
    try:
        _make_runs(arguments, timing, folder)
        print(report(_results_in(folder, timing).values()))
    except (InputError, SpoiledError) as error:
        progress(f"error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tests.trial", description=__doc__)
    parser.add_argument("--services", nargs="+", choices=SERVICES, default=list(SERVICES))
    parser.add_argument("--policies", nargs="+", choices=(*OURS, *PEERS), default=(*OURS, *PEERS))
    parser.add_argument("--seeds", nargs="+", type=int, choices=range(100), default=(1, 2, 3), metavar="SEED")
    seconds = Path("../shared/data/seconds/nasa_http.csv")
    parser.add_argument("--seconds", type=Path, default=seconds, metavar="CSV", help="the requests of every second")
    parser.add_argument("--output", type=Path, default=Path("build/trial"), metavar="DIR", help="keeps the results")
    parser.add_argument("--pilot", action="store_true", help="make one short run, to see that the trial works")
    parser.add_argument("--plan", action="store_true", help="run nothing: print the time left, and the table so far")
    return parser


def _make_runs(arguments: argparse.Namespace, timing: Timing, folder: Path) -> None:
    """The plan is made anew after each run, since the next fixed size depends on the last."""
    while left := list(pending(arguments.services, arguments.policies, arguments.seeds, _results_in(folder, timing))):
        runs, (run, _) = 1 if arguments.pilot else sum(count for _, count in left), left[0]
        hours, minutes = divmod(round(runs * timing.with_start_up / 60), 60)
        progress(f"Runs left: {runs}, which take about {hours} h {minutes} min. The next is {run.name}.")
        if arguments.plan:
            return
        each_second = arrivals.counts(read_trace(arguments.seconds), SERVICES[run.service].rate, timing, run.seed)
        folder.mkdir(parents=True, exist_ok=True)
        result = uvloop.run(play(run, each_second, timing, _commit(), folder / run.name))
        (draft := folder / f"{run.name}.part").write_bytes(msgspec.json.format(msgspec.json.encode(result)))
        draft.replace(draft.with_suffix(".json"))
        if arguments.pilot:
            return


def _results_in(folder: Path, timing: Timing) -> dict[Run, Result]:
    results = {}
    for path in sorted(folder.glob("*.json")):
        try:
            result = msgspec.json.decode(path.read_bytes(), type=Result)
        except msgspec.DecodeError as error:
            raise InputError(str(path), f"it is not a result: {error}", "remove it") from error
        if result.timing != timing:
            raise InputError(str(path), "its day is of another length", "remove it, or choose another --output")
        results[result.run] = result
    return results


def _commit() -> str:
    return subprocess.check_output(["git", "describe", "--always", "--dirty", "--exclude=*"], text=True).strip()


if __name__ == "__main__":
    sys.exit(main())
