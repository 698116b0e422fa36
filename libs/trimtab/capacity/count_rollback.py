"""The safety net under a scale-in: watch it, undo it at the first harm, and do not repeat it.

Undoing is cheap, so any symptom is enough for that. The scale-in is blamed, which sets a floor, only if nothing else
explains the symptom. More load shows in the arrival rate. A slow or failing dependency looks just like too few
workers, so slow or failed requests are blamed on the scale-in only once the pods that came back have cured them.
"""

import math
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from trimtab.capacity.traffic import Health, RecentTraffic, Traffic, is_more_load

WATCH = 240  # seconds after a scale-in; probes take half a minute or more to fail

_PROMPT = 90  # seconds; a load that fewer pods have served on target for this long was not too much for them
_LASTING = 2  # periods, for a symptom or its cure; one may be chance
_CURE_WITHIN = 120  # seconds after the pods are back, for their queues to drain
_GIVE_UP = 900  # seconds after the scale-in, if they do not come back
_WORSE = 1.5  # times what the response time, the errors or the CPU demand were before
_ERRORS = 0.02  # of requests, beyond that
_COLLAPSE = 0.5  # of each pod's earlier usage, which should have risen
_IDLE_CORES = 0.02
_FIRST_FLOOR, _LONGEST_FLOOR, _REPEAT_FACTOR = 6 * 3600, 7 * 86_400, 4  # seconds, and its growth with each repeat


class Symptom(StrEnum):
    PODS_HURT = "a pod restarted or lost readiness"
    USAGE_COLLAPSED = "CPU usage collapsed"
    ERRORS = "requests failed"
    MISS = "the target was missed"


class Signs(NamedTuple):
    """The workload now. All but its health is None if no pod is measured."""

    health: Health
    serving: int = 0
    demand: float | None = None
    traffic: Traffic | None = None
    recent: RecentTraffic | None = None


class ScaleIn(Struct, frozen=True):
    """One that is watched, with how the workload did before it."""

    time: float
    before: int
    after: int
    demand: float
    traffic: RecentTraffic | None
    busier: bool = False  # the load has risen since
    streak: int = 0  # periods with a symptom or, once it is undone, without
    undone_for: Symptom | None = None
    back_at: float | None = None  # when the earlier count served again


class Floor(Struct, frozen=True):
    """It stands in full for `lasts` seconds, and then sinks to nothing in as many again."""

    replicas: int
    harmful: int  # the count that did harm
    symptom: Symptom
    time: float
    lasts: float

    def at(self, now: float) -> int:
        left = min(2 - (now - self.time) / self.lasts, 1)
        return max(math.ceil(self.replicas * left), 0)


class Review(NamedTuple):
    watched: ScaleIn | None
    restore: int = 0  # the count to go back to
    blame: Symptom | None = None


def watch(earlier: ScaleIn | None, made: ScaleIn) -> ScaleIn:
    """Harm takes a while to show, so steps that follow each other closely are undone together."""
    return replace(made, before=max(made.before, earlier.before)) if earlier else made


def review(scale_in: ScaleIn, signs: Signs, now: float) -> Review:
    if scale_in.undone_for:
        return _await_cure(scale_in, signs, now)
    if now - scale_in.time > WATCH:
        return Review(None)
    symptom: Symptom | None = Symptom.PODS_HURT
    if signs.health.hurt_at < math.floor(scale_in.time):  # Kubernetes keeps whole seconds
        symptom = _symptom(scale_in, signs)
        if symptom in (Symptom.MISS, Symptom.USAGE_COLLAPSED) and now - scale_in.time > _PROMPT:
            symptom = None
        busier = scale_in.busier or _is_busier(scale_in, signs)
        scale_in = replace(scale_in, busier=busier, streak=scale_in.streak + 1 if symptom else 0)
        if scale_in.streak < _LASTING:
            return Review(scale_in)
    if scale_in.busier:
        return Review(None, scale_in.before)
    if symptom in (Symptom.MISS, Symptom.ERRORS):
        return Review(replace(scale_in, undone_for=symptom, streak=0), scale_in.before)
    return Review(None, scale_in.before, symptom)


def floor_after(earlier: Floor | None, scale_in: ScaleIn, symptom: Symptom, now: float) -> Floor:
    """A scale-in that does harm again, soon after its floor has faded, is put off for longer."""
    lasts: float = _FIRST_FLOOR
    if earlier and now - earlier.time < _REPEAT_FACTOR * earlier.lasts:
        lasts = min(_REPEAT_FACTOR * earlier.lasts, _LONGEST_FLOOR)
    return Floor(scale_in.before, scale_in.after, symptom, now, lasts)


def _await_cure(scale_in: ScaleIn, signs: Signs, now: float) -> Review:
    is_back = signs.serving >= scale_in.before
    if is_back and scale_in.back_at is None:
        scale_in = replace(scale_in, back_at=now)
    is_well = is_back and signs.traffic is not None and _symptom(scale_in, signs) is None
    scale_in = replace(scale_in, streak=scale_in.streak + 1 if is_well else 0)
    if scale_in.streak >= _LASTING:
        return Review(None, scale_in.before, scale_in.undone_for)
    window = signs.traffic.window if signs.traffic else 0
    no_cure = is_back and scale_in.back_at is not None and now - scale_in.back_at > _CURE_WITHIN + window
    return Review(None if no_cure or now - scale_in.time > _GIVE_UP else scale_in, scale_in.before)


def _symptom(scale_in: ScaleIn, signs: Signs) -> Symptom | None:
    before, traffic = scale_in.traffic, signs.traffic
    if before and traffic:
        if traffic.error_share > _WORSE * before.error_share + _ERRORS:
            return Symptom.ERRORS
        # A target that was already missed has to be missed by more.
        return Symptom.MISS if traffic.urgency > (1 if before.urgency <= 1 else _WORSE * before.urgency) else None
    if signs.demand is None or scale_in.demand < _IDLE_CORES:
        return None
    collapsed = signs.demand / scale_in.after < _COLLAPSE * scale_in.demand / scale_in.before
    return Symptom.USAGE_COLLAPSED if collapsed else None


def _is_busier(scale_in: ScaleIn, signs: Signs) -> bool:
    if scale_in.traffic and signs.traffic and signs.recent:
        return is_more_load(signs.recent.arrivals, scale_in.traffic.throughput, signs.traffic.window)
    return signs.demand is not None and signs.demand > _WORSE * scale_in.demand + _IDLE_CORES
