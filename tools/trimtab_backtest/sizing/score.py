"""How well requests fitted the use. A sample counts where the policy had a request for it."""

import numpy as np
from msgspec import Struct

from trimtab.capacity.columns import Floats
from trimtab.forecasting.series import DAY
from trimtab.sizing.slow.law import Resources


class Score(Struct, frozen=True, rename="camel"):
    """A figure is None if there is nothing to divide by."""

    policy: str
    workloads: int
    cpu_requested_per_used: float | None
    cpu_over_share: float | None  # of the work, above the request
    memory_requested_per_used: float | None
    memory_events_per_day: float | None  # for one workload, as are the resizes
    resizes_per_day: float | None


def default_warm_up(span: float) -> float:
    """Seconds: KRR's whole window if a week is left to score, or else three days, or else half of the time."""
    return 14 * DAY if span >= 21 * DAY else min(3 * DAY, span / 2)


def score(policy: str, used: Resources, requests: Resources, step: float, first: int) -> Score:
    """Of the steps from `first` on."""
    has_cpu, has_memory = (~np.isnan(use + request) for use, request in zip(used, requests, strict=True))
    has_cpu[:first] = has_memory[:first] = False
    has_either = has_cpu | has_memory
    work, cores = used.cores[has_cpu], requests.cores[has_cpu]

    is_over = np.where(np.isnan(used.memory), np.nan, used.memory > requests.memory)
    events = (is_over == 1) & (_previous(is_over) != 1) & has_memory
    resized = np.zeros_like(has_either)
    for request, use in zip(requests, used, strict=True):
        in_force = np.where(np.isnan(use), np.nan, request)
        resized |= np.abs(in_force - _previous(in_force)) > 0
    return Score(
        policy,
        workloads=int(has_either.any(axis=0).sum()),
        cpu_requested_per_used=_ratio(cores.sum(), work.sum()),
        cpu_over_share=_ratio(np.maximum(work - cores, 0).sum(), work.sum()),
        memory_requested_per_used=_ratio(requests.memory[has_memory].sum(), used.memory[has_memory].sum()),
        memory_events_per_day=_ratio(events.sum(), has_memory.sum() * step / DAY),
        resizes_per_day=_ratio((resized & has_either).sum(), has_either.sum() * step / DAY),
    )


def _previous(values: Floats) -> Floats:
    """For each step, the last earlier value that is not NaN."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]), axis=0)
    return np.vstack([np.full_like(values[:1], np.nan), np.take_along_axis(values, latest[:-1], axis=0)])


def _ratio(amount: float, whole: float) -> float | None:
    return float(amount / whole) if whole else None
