"""`make chaos`."""

import asyncio
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter
from cyclopts.validators import Number

from chaos import recovery
from chaos.planted import BUGS, plant
from chaos.rig import Setup, rig_in
from chaos.run import Outcome, play
from chaos.schedule import FULL_SECONDS, Step, schedule

app = App(name="chaos", help_format="plaintext")
Seconds = Annotated[float, Parameter(validator=Number(gte=10, lte=600))]
Servers = Literal[1, 3]


@app.default
def storms(*seeds: int, seconds: Seconds = FULL_SECONDS, nats_servers: Servers = 3) -> int:
    """Play each seed, by default 0 to 9, on a sandbox of its own."""
    total, failed = Counter[str](), []
    for seed in seeds or range(10):
        steps = schedule(seed, seconds, nats_servers)
        outcome = _play(_folder(f"seed-{seed}"), steps, seconds, Setup(nats_servers=nats_servers))
        for invariant, evidence in outcome.verdict.violations:
            print(f"  BROKEN {invariant}: {evidence}")
        total.update(kind for kind, _ in outcome.faults.elements())
        failed += [str(seed)] * bool(outcome.verdict.violations)
    print(f"{total.total()} faults: {_counted(total)}")
    if failed:
        print(f'To replay: make chaos ARGS="{" ".join(failed)} --seconds {seconds:g} --nats-servers {nats_servers}"')
    return bool(failed)


@app.command
def planted(*names: str, seed: int = 0, seconds: Seconds = 60) -> int:
    """Plant these bugs, by default all, in a copy of the services, and fail unless the checker finds each."""
    bugs = {bug.name: bug for bug in BUGS}
    if unknown := set(names) - bugs.keys():
        sys.exit(f"there is no bug {min(unknown)}; choose from {', '.join(bugs)}")
    # Any other fault would only keep the bugs from acting, and there is no need to converge.
    steps = [step for step in schedule(seed, seconds, 1) if step.actor != "faults" or step.action == "spoil_metrics"]
    missed = False
    # Each alone, since one can mask another: a pod whose resize was refused is left to cool off.
    for bug in (bugs[name] for name in names or bugs):
        folder = _folder(bug.name)
        setup = Setup(nats_servers=1, lease_seconds=6, import_path=plant(bug, folder / "source"))
        violations = _play(folder, steps, seconds, setup, patience=0).verdict.violations
        evidence = [text for invariant, text in violations if invariant == bug.breaks]
        print(f"{bug.name}: {f'caught {len(evidence)} times, first as: {evidence[0]}' if evidence else 'MISSED'}")
        missed |= not evidence
    return missed


@app.command(name="recovery")
def time_recovery(*, nats_servers: Servers = 3) -> None:
    """Time how soon control resumes, with the default period and lease."""
    asyncio.run(recovery.measure(_folder("recovery"), nats_servers))


def _play(folder: Path, steps: list[Step], seconds: float, setup: Setup, patience: float = 180) -> Outcome:
    async def on_a_new_rig() -> Outcome:
        async with rig_in(folder, setup) as rig:
            return await play(rig, steps, seconds, patience)

    print(folder, flush=True)
    outcome = asyncio.run(on_a_new_rig())
    print(f"  {outcome.faults.total()} faults, then {outcome.calm_seconds:.0f} s of calm")
    print(f"  judged: {_counted(outcome.verdict.judged)}")
    for mishap in outcome.mishaps:
        print(f"  note: {mishap}")
    return outcome


def _folder(name: str) -> Path:
    return Path(tempfile.mkdtemp(prefix=f"trimtab-chaos-{name}-"))


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


sys.exit(app(result_action="return_value"))
