"""The figures of a run, each beside its bound. No I/O."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from tests.lab.agent.quotas import Quota
from tests.lab.agent.scenes import HIGH, TEMPLATE_CPU
from tests.lab.record import Record
from tests.lab.scenes import Scene

_LATE = 0.25  # seconds; it is the target of the Django scene too
_MOST_HELD, _MOST_POINTS_LATER, _MOST_SECONDS = 360, 2, 3
_SHRUNK = 0.75  # of the template; a pod with no samples would keep its size
_SAMPLED = 0.9  # of the snapshots after the first minute


class Verdict(NamedTuple):
    holds: bool
    evidence: str

    def __str__(self) -> str:
        return f"{'ok   ' if self.holds else 'FAILS'} {self.evidence}"


def judge(records: Mapping[str, Record], quotas: Sequence[Quota]) -> list[Verdict]:
    return [
        *_wave(records["wave-cpu"], records["wave-twin"]),
        _surge(records["surge-cpu"].scene, quotas),
        *_django(records["django-scrape"], records["django-twin"]),
        *(_unharmed(record) for record in records.values()),
    ]


def reactions(scene: Scene, quotas: Sequence[Quota]) -> list[float]:
    """The seconds from each step to a higher quota. It is infinite if none came while the step lasted."""
    raises = [new.since for old, new in pairwise(quotas) if new.millicores > old.millicores]
    steps = [(before.until, phase.until) for before, phase in pairwise(scene.phases) if phase.rate == HIGH]
    return [min((at - start for at in raises if start < at < end), default=math.inf) for start, end in steps]


def _wave(managed: Record, twin: Record) -> Iterator[Verdict]:
    held, used = _mean_request(managed), [usage.total for usage in managed.usage.values()]
    use = f" and used {fmean(used):.0f}m" if used else ""
    yield Verdict(held <= _MOST_HELD, f"wave: it held {held:.0f}m on average{use}; the bound is {_MOST_HELD}m")
    late, twins = _percent_late(managed), _percent_late(twin)
    shares = f"{late:.2f}% of its requests took over {1000 * _LATE:.0f} ms, and {twins:.2f}% of its twin's"
    yield Verdict(late - twins <= _MOST_POINTS_LATER, f"wave: {shares}; the bound is {_MOST_POINTS_LATER} points more")


def _surge(scene: Scene, quotas: Sequence[Quota]) -> Verdict:
    seconds = reactions(scene, quotas)
    figures = f"{median(seconds):.1f} s in the median ({', '.join(f'{each:.1f}' for each in seconds)})"
    evidence = f"surge: from a fourfold step to a higher quota took {figures}; the bound is {_MOST_SECONDS} s"
    return Verdict(median(seconds) <= _MOST_SECONDS, evidence)


def _django(managed: Record, twin: Record) -> Iterator[Verdict]:
    p95, twins = (np.percentile([reply.took for reply in each.replies], 95) for each in (managed, twin))
    times = f"{1000 * p95:.0f} ms, and its twin's {1000 * twins:.0f} ms; the target is {1000 * _LATE:.0f} ms"
    yield Verdict(p95 <= _LATE, f"django: its clients' p95 was {times}")
    # The condition is Unknown with no samples, and absent if the SLA is invalid.
    conditions = [snapshot.conditions for snapshot in managed.snapshots if snapshot.at >= 60]
    sampled = fmean("TargetMet:" in each and "?TargetMet:" not in each for each in conditions)
    sizes = f"it held {_mean_request(managed):.0f}m on average, and {managed.least_request}m at least"
    is_driven = sampled >= _SAMPLED and managed.least_request <= _SHRUNK * TEMPLATE_CPU
    yield Verdict(is_driven, f"django: its own histogram gave samples {sampled:.0%} of the time; {sizes}")


def _unharmed(record: Record) -> Verdict:
    evidence = f"{record.name}: {len(record.failures)} failed requests, {record.restarts} restarts"
    return Verdict(not (record.failures or record.restarts), evidence)


def _mean_request(record: Record) -> float:
    return fmean(sum(pod.request for pod in snapshot.pods) for snapshot in record.snapshots)


def _percent_late(record: Record) -> float:
    return 100 * fmean(reply.took > _LATE for reply in record.replies)
