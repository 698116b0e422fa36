"""A count's safeguards as they are stored, and when they are worth a write.

Streaks of periods are not stored. Losing one only delays a verdict.
"""

import math

from msgspec.structs import replace

from trimtab.api.workload_size import (
    CountFloor,
    CountSymptom,
    CountTrial,
    KnownConcurrency,
    LearnedCount,
    Takeover,
    TrafficBefore,
    WatchedScaleIn,
)
from trimtab.capacity.count import CountState, Safeguards
from trimtab.capacity.count_concurrency import Concurrency
from trimtab.capacity.count_rollback import Floor, ScaleIn, Symptom
from trimtab.capacity.count_trial import Trial, Trials
from trimtab.capacity.traffic import RecentTraffic
from trimtab.sizing.checkpoint import News
from trimtab.sizing.floors import whole_second

_SYMPTOMS: dict[CountSymptom, Symptom] = {
    "PodsHurt": Symptom.PODS_HURT,
    "UsageCollapsed": Symptom.USAGE_COLLAPSED,
    "Errors": Symptom.ERRORS,
    "MissedTarget": Symptom.MISS,
}
_SYMPTOM_NAMES = {symptom: name for name, symptom in _SYMPTOMS.items()}
_NOTABLE_SHARE = 0.15  # of a number of busy workers; a steady load's own peaks differ by less
_NOTABLE_WORKERS = 0.25  # and at least this many, which is what a pod with one worker is given


def learned_in(state: CountState, takeover: Takeover | None) -> LearnedCount:
    safeguards, trials = state.safeguards, state.trials
    return LearnedCount(
        takeover=takeover,
        floor=_stored_floor(safeguards.floor) if safeguards.floor else None,
        scale_in=_stored_scale_in(safeguards.watched) if safeguards.watched else None,
        trial=_stored_trial(trials.running) if trials.running else None,
        failed_trial=_stored_trial(trials.failed) if trials.failed else None,
        concurrency=_stored_concurrency(safeguards.concurrency, safeguards.revision),
    )


def restored(state: CountState, stored: LearnedCount) -> CountState:
    """What is stored takes the place of what was assumed without it. A trial that has begun meanwhile goes on."""
    safeguards = Safeguards(
        owner_replicas=stored.takeover.owner_replicas if stored.takeover else None,
        concurrency=_concurrency(stored.concurrency),
        revision=stored.concurrency.revision if stored.concurrency else "",
        watched=_scale_in(stored.scale_in) if stored.scale_in else None,
        floor=_floor(stored.floor) if stored.floor else None,
    )
    running = state.trials.running or (_trial(stored.trial) if stored.trial else None)
    failed = _trial(stored.failed_trial) if stored.failed_trial else None
    return state._replace(safeguards=safeguards, trials=Trials(running, failed))


def news_in(learned: LearnedCount, stored: LearnedCount) -> News:
    if _holds(learned) != _holds(stored):
        return News.URGENT
    new, old = _concurrency(learned.concurrency), _concurrency(stored.concurrency)
    if _differ(new.peak, old.peak):
        return News.URGENT if new.peak > old.peak else News.SLOW
    if (new.is_seen, new.waits) != (old.is_seen, old.waits):
        return News.SLOW
    if _differ(new.carried_rate * new.carried_time, old.carried_rate * old.carried_time):
        return News.SLOW
    revisions = {each.revision for each in (learned.concurrency, stored.concurrency) if each}
    return News.SLOW if new.carried_rate and len(revisions) > 1 else News.NONE


def _holds(learned: LearnedCount) -> LearnedCount:
    """Without the figures that move in every period."""
    trial = replace(learned.trial, rate=0, urgency=0, served=0) if learned.trial else None
    return replace(learned, trial=trial, concurrency=None)


def _differ(workers: float, others: float) -> bool:
    return not math.isclose(workers, others, rel_tol=_NOTABLE_SHARE, abs_tol=_NOTABLE_WORKERS)


def _stored_floor(floor: Floor) -> CountFloor:
    symptom = _SYMPTOM_NAMES[floor.symptom]
    return CountFloor(floor.replicas, floor.harmful, symptom, whole_second(floor.time), round(floor.lasts))


def _floor(stored: CountFloor) -> Floor:
    symptom = _SYMPTOMS[stored.symptom]
    return Floor(stored.replicas, stored.harmful, symptom, stored.since.timestamp(), stored.lasts_seconds)


def _stored_scale_in(made: ScaleIn) -> WatchedScaleIn:
    traffic = None
    if had := made.traffic:
        traffic = TrafficBefore(*_rounded(had.throughput, had.response_time, had.error_share, had.urgency))
    undone_for = _SYMPTOM_NAMES[made.undone_for] if made.undone_for else None
    demand = round(1000 * made.demand)
    return WatchedScaleIn(whole_second(made.time), made.before, made.after, demand, traffic, made.busier, undone_for)


def _scale_in(stored: WatchedScaleIn) -> ScaleIn:
    time, traffic = stored.since.timestamp(), None
    if had := stored.traffic:
        traffic = RecentTraffic(had.rate, had.response_time, had.error_share, had.urgency, had.rate, time, None)
    undone_for = _SYMPTOMS[stored.undone_for] if stored.undone_for else None
    demand = stored.demand / 1000
    return ScaleIn(time, stored.before, stored.after, demand, traffic, stored.busier, undone_for=undone_for)


def _stored_trial(trial: Trial) -> CountTrial:
    figures = _rounded(trial.arrivals, trial.worst_urgency, trial.most_served)
    return CountTrial(whole_second(trial.time), trial.before, trial.replicas, *figures)


def _trial(stored: CountTrial) -> Trial:
    return Trial(stored.since.timestamp(), stored.before, stored.replicas, stored.rate, stored.urgency, stored.served)


def _stored_concurrency(known: Concurrency, revision: str) -> KnownConcurrency | None:
    if known.waiting_share is None:
        return None
    share, peak, rate, time = _rounded(known.waiting_share, known.peak, known.carried_rate, known.carried_time)
    return KnownConcurrency(share, peak, rate, time, revision)


def _concurrency(stored: KnownConcurrency | None) -> Concurrency:
    if stored is None:
        return Concurrency()
    return Concurrency(stored.waiting_share, stored.peak, stored.carried_rate, stored.carried_time)


def _rounded(*figures: float) -> list[float]:
    """People read them too."""
    return [round(each, 4) for each in figures]
