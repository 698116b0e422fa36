"""Turns what was observed of a container into what the laws read, and knows when there is nothing to learn from it."""

import math
from datetime import datetime

from msgspec.structs import replace

from trimtab.capacity.cohort import carriers
from trimtab.capacity.columns import Goal, Reading
from trimtab.messages.samples import Sample
from trimtab.sizing import targets
from trimtab.sizing.constants import USUAL_WINDOW_PERIODS
from trimtab.sizing.history import History
from trimtab.sizing.laws import LAWS
from trimtab.sizing.observation import Observation


def sample_of(seen: Observation) -> Sample | None:
    if seen.policy.has_latency:
        return seen.sample
    return targets.sample_of(seen.usage) if seen.usage else None


def is_joining(seen: Observation, now: datetime, period: float, *, first_sight: bool) -> bool:
    """Whether its samples still reach back to before it was ready and warm."""
    since, newest, usual = seen.container.ready_since, sample_of(seen), USUAL_WINDOW_PERIODS * period
    # A pod that is ready at once can fill a short window between two of our passes.
    if since is None or (first_sight and (now - since).total_seconds() < usual):
        return True
    end, window = (newest.time, newest.window) if newest else (now, usual)
    if newest and not newest.throughput:  # an empty window hides its length
        window = min(window, usual)
    return (end - since).total_seconds() < window + seen.policy.warm_up


def teaches(seen: Observation, *, joining: bool) -> bool:
    """A pod that is warming up, or has only a part of its share yet, teaches nothing unless it is slow."""
    sample = sample_of(seen)
    return sample is not None and (not joining or (sample.percentile_time or sample.response_time) > seen.policy.target)


def read(seen: Observation, history: History, *, joining: bool) -> Reading[float] | None:
    """None if there is no sample that is new and speaks of the present size."""
    policy, usage, since = seen.policy, seen.usage, seen.container.ready_since
    if (sample := sample_of(seen)) is None:
        return None
    # What a process burns as it starts is no part of what a request costs.
    if usage and since and (usage.time - since).total_seconds() < usage.window + policy.warm_up:
        usage = None
    if joining and since and policy.has_latency:
        sample = _since(since, sample)
    reading = history.read(sample, usage, even_outdated=LAWS[policy.law].models_the_queue and usage is not None)
    return reading._replace(cost=math.nan) if reading and joining else reading


def goal_of(seen: Observation) -> Goal[float]:
    policy, target = seen.policy, seen.policy.target
    if policy.percentile and seen.sample:
        target = targets.mean_target(target, policy.percentile, seen.sample)
    return Goal(target, policy.utilisation, seen.cohort.peers, carriers(seen.cohort, seen.container.domain))


def _since(start: datetime, sample: Sample) -> Sample:
    """A window that is only partly filled shows too low a rate, and so too high a cost for each request."""
    window = min(max((sample.time - start).total_seconds(), 1), sample.window)
    errors = sample.error_rate and sample.error_rate * sample.window / window
    return replace(sample, window=window, throughput=sample.throughput * sample.window / window, error_rate=errors)
