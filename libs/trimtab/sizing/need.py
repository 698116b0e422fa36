"""The CPU that a pod's queue needs for the load that is expected. The count rests on it too, whatever the law."""

from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats, Goal, Reading
from trimtab.capacity.elementwise import fmax, maximum, minimum, where
from trimtab.capacity.queueing import cores_for
from trimtab.sizing.arrivals import Expectation
from trimtab.sizing.diagnosis import Diagnosis

_COST_DEVIATIONS = 3.5  # of the cost of a request, to leave room for
_DRAIN_WITHIN = 0.5  # of the time to the next sample; the resize itself takes some of it


class Need(NamedTuple):
    cost_each: Floats  # cores that this pod needs for each request a second to the whole workload
    margin: Floats  # requests a second, beyond the expected
    slack: Floats  # seconds that a request may spend in the queue
    peak: Floats  # cores of work in a bad moment
    to_drain: Floats  # cores that clear the backlog before the next sample
    size: Floats  # cores that meet the target in that moment, and drain
    demand: Floats  # cores of work that arrive at all the pods, whether or not it gets done
    reserve: Floats  # cores that a pod needs beyond its work, to keep the queue short


def need_for(load: Expectation, found: Diagnosis, now: Reading[Floats], goal: Goal[Floats], period: float) -> Need:
    """`load` is the whole workload's, of which the pod gets an even share."""
    cost_each = found.cost / minimum(goal.peers, goal.staying)
    margin = np.hypot(load.margin, _COST_DEVIATIONS * found.cost_spread * load.ahead)
    slack = fmax(goal.target - found.wait - found.service, 0.1 * minimum(found.service, goal.target))
    unseen = where(found.guessed > found.arrivals, found.guessed * found.cost, 0)
    peak = maximum((load.ahead + margin) * cost_each, unseen)
    for_latency = cores_for(peak, found.service, slack)
    next_look = fmax(maximum(goal.target, period), minimum(found.interval, now.window))
    to_drain = found.backlog * found.cost / (_DRAIN_WITHIN * next_look)
    size = maximum(for_latency, load.ahead * cost_each / goal.utilisation) + to_drain
    beside_requests = where(now.throughput > 0, found.background, 0)
    demand = maximum(load.rate * found.cost, unseen * goal.peers) + beside_requests * goal.peers
    return Need(cost_each, margin, slack, peak, to_drain, size, demand, for_latency - peak)
