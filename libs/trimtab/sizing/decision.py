"""Runs one law over many pods at once, and says what their samples showed, for the guards to go by."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats, Goal, Reading, columns
from trimtab.capacity.elementwise import clip, fmax, isnan, maximum, or_else, where
from trimtab.sizing import arrivals
from trimtab.sizing.constants import (
    DECISION_LASTS_PERIODS,
    FEW_REQUESTS,
    LEARNING_SAMPLES,
    UNPROVEN_GROWTH,
)
from trimtab.sizing.diagnosis import Diagnosis, Knowledge, diagnose
from trimtab.sizing.laws.law import Evidence, Law
from trimtab.sizing.need import need_for

_WORTH_COLUMNS = 5  # pods
_LARGEST_FIGURE, _LARGEST_RATE = 1e6, 1e15


class Findings(NamedTuple):
    slow: bool = False
    idle: bool = False
    failing: bool = False
    saturated: bool = False
    cpu_bound: bool = False  # more CPU would help
    measured: bool = False  # CPU usage is known
    settled: bool = False  # the window holds no trace of an overload or a resize
    unfinished: bool = False  # requests are open, and none has finished
    sparse: bool = False  # too few requests for a steady mean
    learning: bool = False


class Decision(NamedTuple):
    reading: Reading[float]
    found: Findings
    millicores: float  # what the law asks for
    justified: float  # the most millicores that growth so far has earned; NaN if usage is known
    arrivals: float  # requests a second that reached the pod; NaN if it may have turned some away unseen
    rate: float  # requests a second to all the pods
    fallen_from: float  # the rate that was due, if most of a long-known load has just vanished; otherwise 0
    urgency: float  # response time over target
    demand: float  # cores of work that arrive at the pod and its peers; 0 if that is not known
    reserve: float  # cores that it needs beyond its work
    cost: float  # CPU seconds for a request; 0 if that is not known
    background: float  # cores of usage that requests cannot account for


class _Trial(NamedTuple):
    """Where a pod stood when it last met its target, to judge whether growth since then has helped."""

    size: Floats
    rate: Floats
    least_rate: Floats
    worst_latency: Floats


# All that is remembered of one pod's samples: the parts below, and then the law's own state.
LawState = Floats
_ROWS = [*(len(part._fields) for part in (Knowledge, _Trial)), arrivals.ROWS]
_KNOWLEDGE, _TRIAL, _ARRIVALS = (slice(end - n, end) for n, end in zip(_ROWS, accumulate(_ROWS), strict=True))
_OWN = slice(sum(_ROWS), None)
_FLAGS = len(Findings._fields)
_OUTPUTS = _FLAGS + len(Decision._fields) - 2


def blank(law: Law) -> LawState:
    return np.full(_OWN.start + len(law.state_names), np.nan)


def inherited(sibling: LawState) -> LawState:
    """What a new pod can take over: the workload's load and what a request costs, and nothing of the queue."""
    state = np.full_like(sibling, np.nan)
    costs = slice(Knowledge._fields.index("measured_cost"), _KNOWLEDGE.stop)
    state[_ARRIVALS], state[costs] = sibling[_ARRIVALS], sibling[costs]
    return state


def decide(
    law: Law,
    goals: Sequence[Goal[float]],
    readings: Sequence[Reading[float]],
    states: Sequence[LawState],
    period: float,
) -> tuple[list[Decision], list[LawState]]:
    """Each pod's decision, and the state to pass in with its next reading."""
    with np.errstate(all="ignore"):  # unknowns travel as NaN
        if len(goals) < _WORTH_COLUMNS:
            rows = [
                np.array(_decide(law, np.array(goal, float), np.array(reading, float), state, period))
                for goal, reading, state in zip(goals, readings, states, strict=True)
            ]
        else:
            remembered = np.ascontiguousarray(np.array(states).T)
            rows = list(np.array(_decide(law, columns(goals), columns(readings), remembered, period)).T)
    decisions = [
        Decision(reading, Findings(*row[:_FLAGS].astype(bool).tolist()), *row[_FLAGS:_OUTPUTS].tolist())
        for reading, row in zip(readings, rows, strict=True)
    ]
    return decisions, [row[_OUTPUTS:].copy() for row in rows]


def _decide(law: Law, goals: Floats, readings: Floats, states: Floats, period: float) -> list[Floats]:
    """The findings, the figures of the decision, and then the rows of the next state."""
    goal, now, state = Goal(*goals), Reading(*readings), list(states)
    # A sample from before the last resize still tells of the load, but only beside the size of its own time.
    then = now._replace(size=where(now.outdated > 0, now.mean_size, now.size))
    found, known = diagnose(Knowledge(*state[_KNOWLEDGE]), then, goal.target)
    lead = (now.age + now.window / 2 + DECISION_LASTS_PERIODS * period) / fmax(found.interval, period)
    load, followed = arrivals.follow(
        arrivals.Arrivals.of(state[_ARRIVALS]),
        found.arrivals * now.peers,
        lead,
        credible=~found.failing | found.saturated,
        counted_for=where(now.response_time > 0, now.window, np.nan),
    )
    need = need_for(load, found, now, goal, period)
    millicores, own = law.want(state[_OWN], Evidence(goal, now, found, load, need, period))
    justified, trial = _justified(_Trial(*state[_TRIAL]), found, now)

    flags = {
        "slow": found.slow,
        "idle": found.idle,
        "failing": found.failing,
        "saturated": found.saturated,
        "cpu_bound": found.cpu_bound,
        "measured": found.measured,
        "settled": found.settled,
        "unfinished": (now.throughput == 0) & (now.in_flight > 0),
        "sparse": now.throughput * now.window < FEW_REQUESTS,
        "learning": followed.samples < LEARNING_SAMPLES,
    }
    findings = (1.0 * flags[name] for name in Findings._fields)
    sizes = where(isnan(millicores), np.rint(1000 * now.size), millicores), np.rint(1000 * justified)
    rates = found.counted, *(clip(or_else(rate), 0, _LARGEST_RATE) for rate in (load.rate, load.fallen_from))
    figures = map(_sane, (found.latency / goal.target, need.demand, need.reserve, found.cost, found.background))
    return [*findings, *sizes, *rates, *figures, *known, *trial, *followed.rows(), *own]


def _sane(figure: Floats) -> Floats:
    """A rate next to zero makes a quotient infinite, and nothing after the laws expects that."""
    return clip(or_else(figure), 0, _LARGEST_FIGURE)


def _justified(trial: _Trial, found: Diagnosis, now: Reading[Floats]) -> tuple[Floats, _Trial]:
    """With no usage to go by, a pod may grow only as far as growth has helped, or its load has grown."""
    restart = ~found.slow | found.measured | isnan(trial.size)
    size = where(restart, now.size, trial.size)
    rate = where(restart, found.served, trial.rate)
    # Throughput that fell and came back is weak evidence: it does that when a dependency slows, too.
    least_rate = where(restart, rate, clip(found.served, rate / 2, trial.least_rate))
    worst_latency = where(restart, now.response_time, maximum(trial.worst_latency, now.response_time))
    arrivals = where(isnan(now.in_flight), now.throughput, found.arrivals)
    busier = fmax(fmax(arrivals / maximum(rate, 1 / now.window), found.served / least_rate), 1)
    faster = fmax(worst_latency / found.latency, 1)
    cores = where(found.measured, np.nan, size * UNPROVEN_GROWTH * busier * faster)
    return cores, _Trial(size, rate, least_rate, worst_latency)
