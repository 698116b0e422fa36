"""Plays one schedule: the storm, then the calm in which everything must come to rest, then the verdict."""

import asyncio
import json
import time
from collections import Counter
from dataclasses import dataclass

from chaos.checker.audit import AuditLog
from chaos.checker.convergence import unsettled
from chaos.checker.invariants import Verdict, judge
from chaos.diary import Diary
from chaos.faults import Faults
from chaos.hazards import Hazards
from chaos.matchmaker import Matchmaker
from chaos.rig import Rig
from chaos.schedule import Step
from chaos.work import AGREED, FLEETS, GRAY, Work
from trimtab.runtime.jobs import all_of, in_background

_CALM_BUILD = 1000
_CALM_RATE = 25  # requests a second, which fill no node


@dataclass(frozen=True)
class Outcome:
    faults: Counter[tuple[str, str]]  # by kind and target
    verdict: Verdict
    calm_seconds: float
    mishaps: list[str]  # no invariant forbids them, but each is worth a look


async def play(rig: Rig, steps: list[Step], seconds: float, patience: float) -> Outcome:
    """`patience` is how long the calm may last."""
    plane, kube = rig.cluster.plane, rig.cluster.kube
    diary = Diary(plane.directory / "diary.jsonl")
    (plane.directory / "schedule.jsonl").write_text("".join(f"{json.dumps(step)}\n" for step in steps))
    work, matchmaker, audit = Work(kube), Matchmaker(kube, rig.allocators, diary), AuditLog(plane.audit_log)
    hazards = Hazards(kube, diary)
    async with in_background(hazards.answer_probes()):
        await _storm(steps, seconds, work, matchmaker, hazards, Faults(rig, work, diary))
        started = time.monotonic()
        async with in_background(_last_wishes(work, matchmaker)):
            while left := unsettled(audit.read(), time.time(), _CALM_BUILD):
                diary.note(unsettled=left)
                if time.monotonic() > started + patience:
                    break
                await asyncio.sleep(1)
    verdict = judge(audit.read(), diary.entries)
    verdict.violations.extend(("convergence", each) for each in left)
    faults = Counter((str(each["fault"]), str(each["target"])) for each in diary.entries if "fault" in each)
    return Outcome(faults, verdict, time.monotonic() - started, _mishaps(rig))


async def _storm(
    steps: list[Step], seconds: float, work: Work, matchmaker: Matchmaker, hazards: Hazards, faults: Faults
) -> None:
    async def take(step: Step, actor: object) -> None:
        await asyncio.sleep(step.at)
        await getattr(actor, step.action)(*step.arguments)

    async def disarm() -> None:
        await asyncio.sleep(seconds)
        faults.disarm()

    actors = {"work": work, "hazards": hazards, "faults": faults}
    async with in_background(all_of(take(step, matchmaker) for step in steps if step.actor == "matchmaker")):
        await all_of([disarm(), *(take(step, actors[step.actor]) for step in steps if step.actor in actors)])
    await faults.over()


async def _last_wishes(work: Work, matchmaker: Matchmaker) -> None:
    """Something new for every controller, so that none can pass by lying still."""
    await all_of(
        [
            *(work.load(name, _CALM_RATE) for name in AGREED),
            *(work.count(name, 4) for name in GRAY),
            *(work.update(name, _CALM_BUILD) for name in FLEETS),
            matchmaker.release(),
        ]
    )
    await all_of(matchmaker.allocate(name, f"{name}-last") for name in FLEETS)


def _mishaps(rig: Rig) -> list[str]:
    logs = {name: rig.cluster.supervisor.log_of(name).read_text() for name in rig.replicas}
    signs = "Traceback", "died by itself"
    return [f"{name}: {sign} ({log.count(sign)})" for name, log in logs.items() for sign in signs if sign in log]
