"""One control step for many pods at once: a law proposes, and the guards that every law shares dispose."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.capacity.columns import F, Flags, Floats, Reading, columns
from trimtab.capacity.diagnosis import Diagnosis, Knowledge, diagnose
from trimtab.capacity.gain_control import FLOOR_MILLICORES, Gains, gain_control
from trimtab.capacity.queue_model import Level, queue_model
from trimtab.messages.nodescales import Binding

_LARGEST_DECREASE = 0.3
_IDLE_DECREASE = 0.1
_FEW_REQUESTS = 10  # in a window
_THROTTLED = 0.05  # of CFS periods
_UNPROVEN_GROWTH = 1.5


class Law(IntEnum):
    QUEUE_MODEL = 0
    FIXED_GAIN = 1
    ADAPTIVE_GAIN = 2


LAWS = {"queueModel": Law.QUEUE_MODEL, "fixedGainControl": Law.FIXED_GAIN, "adaptiveGainControl": Law.ADAPTIVE_GAIN}


class Goal(NamedTuple, Generic[F]):
    law: F
    target: F
    ready_since: F  # NaN while the pod is not ready
    gradual: F  # 0 for a preview, which should show where the size would end up


class Decision(NamedTuple):
    millicores: int
    binding: Binding
    urgency: float  # response time over target


class _Trial(NamedTuple):
    """Where a pod stood when it last met its target, to judge whether growth since then has helped."""

    size: Floats
    rate: Floats
    least_rate: Floats
    worst_latency: Floats


# All that the laws remember of one pod. It is opaque to callers, and losing it changes no size.
Memory = Floats
_PARTS = np.cumsum([len(part._fields) for part in (Knowledge, Level, Gains, _Trial)])
BLANK: Memory = np.full(_PARTS[-1], np.nan)

_BINDINGS = (
    Binding.ERRORS,
    Binding.NOT_CPU_BOUND,
    Binding.RESIZING,
    Binding.THROTTLED,
    Binding.STARTING,
    Binding.IDLE,
    Binding.TARGET,
)


def decide(
    goals: Sequence[Goal[float]], readings: Sequence[Reading[float]], memories: Sequence[Memory], period: float
) -> tuple[list[Decision], list[Memory]]:
    """Each pod's decision, and the memory to pass in with its next reading."""
    if not goals:
        return [], []
    remembered = np.ascontiguousarray(np.array(memories).T)
    with np.errstate(all="ignore"):  # unknowns travel as NaN
        millicores, rules, urgency, learned = _step(
            Goal(*columns(goals)), Reading(*columns(readings)), remembered, period
        )
    bindings = map(_BINDINGS.__getitem__, rules.tolist())
    decisions = list(map(Decision, millicores.astype(int).tolist(), bindings, urgency.tolist()))
    return decisions, list(map(np.ndarray.copy, learned.T))


def _step(
    goal: Goal[Floats], now: Reading[Floats], memory: Floats, period: float
) -> tuple[Floats, NDArray[np.intp], Floats, Floats]:
    knowledge, level, gains, trial, _ = np.split(memory, _PARTS)
    current = np.rint(now.size * 1000)
    found, known = diagnose(Knowledge(*knowledge), now, goal.target)
    cores, next_level = queue_model(Level(*level), found, now, goal.target, period)
    by_gains, next_gains = gain_control(
        Gains(*gains), current, now.response_time, goal.target, goal.law == Law.ADAPTIVE_GAIN
    )
    by_model = np.where(cores == now.size, current, np.ceil(cores * 1000))

    # The term that takes back the previous error can point the wrong way after a clamp. And where the model
    # has weighed the evidence for growth itself, these laws have not.
    by_gains = np.where(next_gains.error > 0, np.maximum(by_gains, current), by_gains)
    by_gains = np.where((next_gains.error < 0) | ~found.cpu_bound, np.minimum(by_gains, current), by_gains)
    wanted = np.where(goal.law == Law.QUEUE_MODEL, by_model, np.where(found.idle, 0, by_gains))

    allowance, next_trial = _allowance(_Trial(*trial), found, now)
    most = np.fmin(np.maximum(8 * current, current + 1000), np.maximum(np.rint(allowance * 1000), current))
    most = np.where(found.failing & ~found.saturated, current, most)

    throttled = now.throttled > _THROTTLED
    starting = ~(goal.ready_since <= now.time - now.window)
    unfinished = (now.throughput == 0) & ~found.idle
    keep = found.slow | found.failing | throttled | starting | unfinished
    decrease = np.where(now.throughput * now.window < _FEW_REQUESTS, _IDLE_DECREASE, _LARGEST_DECREASE)
    least = np.where(goal.gradual > 0, np.floor(current * (1 - decrease) + 1e-6), 0)
    least = np.where(keep, current, np.minimum(np.fmax(least, np.where(found.idle, 1200 * now.usage, 0)), current))

    millicores = np.maximum(np.clip(wanted, np.ceil(least), most), FLOOR_MILLICORES)
    grows, kept = millicores > current, (wanted < current) & keep
    futile = (found.measured & ~found.cpu_bound) | (most == current)
    rules = _first_of(
        found.failing & ~grows,
        found.slow & ~grows & futile & (found.settled | ~found.measured),
        found.slow & ~grows & ~found.settled,
        kept & throttled,
        starting & ~grows,
        found.idle,
    )
    gains = np.where(found.failing | (now.throughput == 0), gains, next_gains)
    return millicores, rules, found.latency / goal.target, np.array([*known, *next_level, *gains, *next_trial])


def _allowance(trial: _Trial, found: Diagnosis, now: Reading[Floats]) -> tuple[Floats, _Trial]:
    """With no usage to go by, a pod may grow only as far as growth has helped, or its load has grown."""
    restart = ~found.slow | found.measured | np.isnan(trial.size)
    size = np.where(restart, now.size, trial.size)
    rate = np.where(restart, found.served, trial.rate)
    # Throughput that fell and came back is weak evidence: it does that when a dependency slows, too.
    least_rate = np.where(restart, rate, np.clip(found.served, rate / 2, trial.least_rate))
    worst_latency = np.where(restart, now.response_time, np.maximum(trial.worst_latency, now.response_time))
    arrivals = np.where(np.isnan(now.in_flight), now.throughput, found.arrivals)
    busier = np.fmax(np.fmax(arrivals / np.maximum(rate, 1 / now.window), found.served / least_rate), 1)
    faster = np.fmax(worst_latency / found.latency, 1)
    allowance = np.where(found.measured, np.nan, size * _UNPROVEN_GROWTH * busier * faster)
    return allowance, _Trial(size, rate, least_rate, worst_latency)


def _first_of(*rules: Flags) -> NDArray[np.intp]:
    """For each pod, the index of the first rule that holds, or the number of rules."""
    first: NDArray[np.intp] = np.argmax([*rules, np.ones_like(rules[0])], axis=0)
    return first
