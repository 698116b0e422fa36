"""Judges a run's records. No I/O."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tests.lab.record import PERIOD, MachineRecord, Record
from tests.lab.scenes import Arm
from tests.lab.software import REDIS
from trimtab.api.size import amount_of

# When both come back from a crash, chance decides which is probed first, by up to the default period of a probe.
_PROBE_PERIOD = 10
_RECOVERY = 60
_LEAST_TEMPLATE_THAT_SAVES = 400  # millicores
_START_UP_FADED = 60  # until then, usage still shows the pods' start
_BUSY_WINDOW = 30
_MOST_BUSY = 0.9
_MOST_LATENESS = 0.1  # half of the README's target


class Claim(StrEnum):
    NO_HARM = "no harm"
    SAVES = "saves"
    RECOVERS = "recovers"
    STAYS_CALM = "stays calm"


class Verdict(NamedTuple):
    claim: Claim
    workload: str
    holds: bool
    evidence: str


def judge(records: Sequence[Record]) -> Iterator[Verdict]:
    """Every claim that applies to each managed workload."""
    twins = {record.scene.name: record for record in records if record.arm is Arm.TWIN}
    for record in records:
        twin = twins[record.scene.name]
        if record.problem:
            yield Verdict(Claim.NO_HARM, record.name, False, record.problem)
        elif record.arm is Arm.TWIN:
            if twin.restarts and not twin.scene.crashes:  # its failures would excuse anything
                yield Verdict(Claim.NO_HARM, twin.name, False, "it restarted unprovoked, so its scene proves nothing")
        elif record.arm is Arm.NET:
            yield _recovers(record)
        else:
            yield _no_harm(record, twin)
            if _is_oversized(twin):
                yield _saves(record)
            if record.scene.silence_starts is not None:
                yield _stays_calm(record, record.scene.silence_starts)


def _no_harm(record: Record, twin: Record) -> Verdict:
    peak_rate = max(phase.rate for phase in record.scene.phases)
    allowed = len(twin.failures) + twin.restarts * _PROBE_PERIOD * peak_rate
    holds = len(record.failures) <= allowed and record.restarts <= twin.restarts
    evidence = (
        f"{len(record.failures)} failed and {record.restarts} restarts, "
        f"against the twin's {len(twin.failures)} and {twin.restarts}"
    )
    most_pods = max(len(snapshot.pods) for snapshot in record.snapshots)
    if record.scene.software is REDIS and most_pods > 1:
        return Verdict(Claim.NO_HARM, record.name, False, f"one Redis became {most_pods}; {evidence}")
    return Verdict(Claim.NO_HARM, record.name, holds, evidence)


def _template(record: Record) -> int:
    return amount_of(record.scene.resources["requests"], "cpu")


def _is_oversized(twin: Record) -> bool:
    peak = max((usage.busiest for at, usage in twin.usage.items() if at >= _START_UP_FADED), default=0)
    return _template(twin) >= max(_LEAST_TEMPLATE_THAT_SAVES, 4 * peak)


def _saves(record: Record) -> Verdict:
    before = _template(record) * record.scene.replicas
    after = sum(pod.request for pod in record.snapshots[-1].pods)
    return Verdict(Claim.SAVES, record.name, 2 * after <= before, f"requests went from {before}m to {after}m")


def _recovers(record: Record) -> Verdict:
    """Harm that is undone and then done again counts as one long outage."""
    unready = [snapshot.at for snapshot in record.snapshots if not any(pod.ready for pod in snapshot.pods)]
    down = record.failures + unready
    if not down:
        fewest = min(len(snapshot.pods) for snapshot in record.snapshots)
        evidence = f"never down, so there was nothing to undo (fewest pods {fewest}, least CPU {record.least_request}m)"
        return Verdict(Claim.RECOVERS, record.name, True, evidence)
    first, last = min(down), max(down)
    if last > record.scene.seconds - _PROBE_PERIOD:
        return Verdict(Claim.RECOVERS, record.name, False, f"down at {first:.0f} s, and still at the end")
    evidence = f"down for {last - first:.0f} s, from {first:.0f} s"
    return Verdict(Claim.RECOVERS, record.name, last - first <= _RECOVERY, evidence)


def _stays_calm(record: Record, silence_starts: float) -> Verdict:
    before = [snapshot for snapshot in record.snapshots if snapshot.at <= silence_starts][-1]
    held = max((pod.request for pod in before.pods), default=0)
    most = max(pod.request for snapshot in record.snapshots if snapshot.at > silence_starts for pod in snapshot.pods)
    evidence = f"{held}m before the silence, and at most {most}m from then on"
    return Verdict(Claim.STAYS_CALM, record.name, most <= 2 * held, evidence)


def judge_machine(machine: MachineRecord) -> str:
    """A line on whether the machine had room. If not, a failure may be its fault, or hide behind the twin's."""
    steps = _BUSY_WINDOW // PERIOD
    worst = max(fmean(machine.busy[start : start + steps]) for start in range(max(len(machine.busy) - steps, 0) + 1))
    lateness = np.percentile(machine.lateness, 99)
    figures = (
        f"CPU {fmean(machine.busy):.0%} busy, and {worst:.0%} in its worst {_BUSY_WINDOW} s; "
        f"99% of requests were sent within {1000 * lateness:.0f} ms of their time"
    )
    if worst > _MOST_BUSY or lateness > _MOST_LATENESS:
        return f"THE MACHINE WAS TOO BUSY TO JUDGE: {figures}."
    return f"The machine had room: {figures}."
