"""How many replicas a workload needs, so that resizing can absorb whatever comes before a new pod could serve.

The count follows total CPU demand, never the utilisation of the present requests, which resizing keeps high. What it
buys is room to grow into. That is cheap, since a pod holds only what it needs now.

CPU is not all that a pod gives, so three safeguards stand beside that: a scale-in leaves enough workers
(`count_concurrency`), one that does harm is undone (`count_rollback`), and a queue beside idle CPU gets more pods on
trial (`count_trial`).

A scale-in has two steps. It is announced, so that the pods that stay grow to their larger share, and then made.
"""

import math
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from trimtab.api.sla import UTILISATION, Survive
from trimtab.capacity import count_concurrency, count_rollback
from trimtab.capacity.count_concurrency import Concurrency, busy_workers, pods_for
from trimtab.capacity.count_rollback import Floor, ScaleIn, Signs
from trimtab.capacity.count_trial import Pods, Trials, try_more_pods
from trimtab.capacity.outlook import Outlook
from trimtab.capacity.traffic import Health, RecentTraffic, Traffic, follow_traffic

PATIENCE = 300  # seconds, unless the SLA says otherwise

_HEADROOM = 1.5  # times the demand, in room to grow
_HELD_HEADROOM = 1.15  # where pods cannot grow
_SURVIVORS_HEADROOM = 1.1
_HYSTERESIS = 1.1  # a scale-in must leave this much more than the need
_TREND_SPANS = 30  # seconds
_TREND = 60  # seconds for which a climb is taken to go on, beyond the lead
_STEEPEST = 3  # times the demand; a single step also looks like a climb
_DOUBLING_LEAD = 120  # seconds; over this lead, a surge may be twice the greatest that was seen
_RECORD = 2  # times the demand, by which it may break that record; surges come in clusters
_LASTING = 3  # periods for which resizing must be exhausted
_HANDOVER = (2, 12)  # the least and the most periods between announcing a scale-in and making it


class Rule(StrEnum):
    """What decided the count."""

    HEADROOM = "Headroom"
    FORECAST = "Forecast"
    SURGE = "Surge"
    TREND = "Trend"
    SURVIVE = "Survive"
    SHORTFALL = "Shortfall"
    MIN_REPLICAS = "MinReplicas"
    MAX_REPLICAS = "MaxReplicas"
    STABILISING = "Stabilising"
    HANDOVER = "Handover"
    CONCURRENCY = "Concurrency"
    CONCURRENCY_UNKNOWN = "ConcurrencyUnknown"
    RECOVERY = "Recovery"
    ROLLED_BACK = "RolledBack"
    TRIAL = "Trial"
    TRIAL_FAILED = "TrialFailed"


class Terms(NamedTuple):
    lead: float  # seconds from a decision until a new pod serves
    survive: Survive = "Pod"
    least: int | None = None  # None unless the user has set one
    most: int = 2**31 - 1
    utilisation: float = UTILISATION
    patience: float = PATIENCE  # seconds for which fewer pods must have been enough
    in_force: bool = True  # the workload follows the count, so what happens to it says something of the count


class Supply(NamedTuple):
    """The workload as it is. CPU is in cores."""

    replicas: int  # asked for, so starting pods count
    serving: int
    demand: float  # of all pods together
    smallest: float  # the size of a serving pod
    room: float  # what a pod can grow to, on average
    reserve: float  # what a pod needs beyond its work
    crowded: bool = False  # the pods have no room to grow
    exhausted: bool = False  # a pod misses its target for want of CPU, and can get no more
    domains: tuple[int, ...] = ()  # serving pods on each node, or in each zone, whichever is to be survived
    settled: bool = True  # most serving pods are measured, and neither a rollout nor a failover is under way
    rolling: bool = False
    revision: str = ""  # it changes with the pods' template, even in a rollout that we do not see
    traffic: Traffic | None = None  # None without latency samples
    health: Health = Health()


class Safeguards(Struct, frozen=True):
    """All that guards against a harmful scale-in. It is plain data, with times in seconds of the epoch."""

    owner_replicas: int | None = None  # the count that the workload had when we took it over
    concurrency: Concurrency = Concurrency()
    revision: str = ""  # of the pods that showed that concurrency
    watched: ScaleIn | None = None
    floor: Floor | None = None


class Pending(NamedTuple):
    """A change of the count that waits for its cause to last. Losing it only delays the change."""

    exhausted_since: float = math.nan
    surplus_since: float = math.nan
    enough: int = 0  # the most replicas that were needed since then
    announced_at: float = math.nan


class CountState(NamedTuple):
    """What is carried from one period to the next. Start with the default."""

    safeguards: Safeguards = Safeguards()
    time: float = math.nan
    smoothed: float = math.nan  # the demand, lagging by `_TREND_SPANS`
    recent: RecentTraffic | None = None
    trials: Trials = Trials()
    pending: Pending = Pending()


class Count(NamedTuple):
    replicas: int
    staying: int  # fewer than `replicas` while a scale-in is announced
    rule: Rule
    peak: float  # the cores of demand that it is prepared for
    rolled_back: Floor | None = None  # in the one period in which a scale-in is blamed for harm


def lead_for(start_up: float, metric_delay: float, period: float) -> float:
    """A rise has to be measured, sized for and counted before a pod is even created."""
    return start_up + metric_delay + 3 * period


def plan_count(
    state: CountState, supply: Supply, outlook: Outlook, terms: Terms, now: float, period: float
) -> tuple[Count, CountState]:
    state = _observe(state, supply, now)
    signs = Signs(supply.health, supply.serving, supply.demand, supply.traffic, state.recent)
    safeguards, restore, rolled_back = _review(state.safeguards, signs, supply.replicas, now)
    trials, trying = _try(state.trials, safeguards, supply, state.recent, terms, now)
    state = state._replace(safeguards=safeguards, trials=trials)

    climb = max(supply.demand - state.smoothed, 0) / _TREND_SPANS
    peak, cpu_rule = _peak(supply, outlook, climb, terms.lead)
    wanted, cpu_rule = _replicas_for(peak, cpu_rule, supply, terms)
    needs = {  # on a tie the first gives its name
        Rule.ROLLED_BACK: safeguards.floor.at(now) if safeguards.floor else 0,
        Rule.RECOVERY: restore,
        Rule.TRIAL: trials.running.replicas if trials.running else 0,
        cpu_rule: wanted,
        Rule.CONCURRENCY: _for_concurrency_up_to_owners(safeguards, state.recent),
    }
    wanted, rule = _greatest(needs, terms)

    # Pods that are on their way may yet relieve it.
    exhausted = supply.exhausted and supply.serving >= supply.replicas
    exhausted_since = _since(state.pending.exhausted_since, now) if exhausted else math.nan
    if now - exhausted_since >= _LASTING * period and wanted <= supply.replicas:
        wanted, rule = _bounded(math.ceil(1.1 * supply.replicas), Rule.SHORTFALL, terms)

    pending = Pending(exhausted_since)
    if wanted >= supply.replicas or supply.replicas > terms.most:
        wanted = max(wanted, min(supply.replicas, terms.most))
        count = Count(wanted, wanted, rule, peak)
    elif trying is not None and trying < supply.replicas and math.isfinite(terms.patience):
        count = Count(max(trying, wanted), max(trying, wanted), Rule.TRIAL_FAILED, peak)
    else:
        enough, rule = _enough(needs, peak, cpu_rule, state, supply, terms)
        count, pending = _scale_in(state.pending, Count(enough, enough, rule, peak), supply, terms, now, period)
        if count.replicas < supply.replicas and terms.in_force:
            made = ScaleIn(now, supply.replicas, count.replicas, min(supply.demand, state.smoothed), state.recent)
            safeguards = replace(safeguards, watched=count_rollback.watch(safeguards.watched, made))
        pending = pending._replace(exhausted_since=exhausted_since)
    return count._replace(rolled_back=rolled_back), state._replace(safeguards=safeguards, pending=pending)


def plan_unmeasured_count(
    state: CountState, replicas: int, health: Health, terms: Terms, now: float
) -> tuple[Count | None, CountState]:
    """For when no pod's demand is known, which may be our own doing. None if no safeguard asks for this many pods."""
    safeguards, restore, rolled_back = _review(state.safeguards, Signs(health), replicas, now)
    state = state._replace(safeguards=safeguards, pending=Pending())
    needs = {Rule.ROLLED_BACK: safeguards.floor.at(now) if safeguards.floor else 0, Rule.RECOVERY: restore}
    if max(needs.values()) < max(replicas, 1):
        return None, state
    wanted, rule = _greatest(needs, terms)
    return Count(wanted, wanted, rule, math.nan, rolled_back), state


def taken_over(state: CountState) -> CountState:
    """For a workload that has not followed our count. What was learned of its pods still holds."""
    return CountState(replace(state.safeguards, owner_replicas=None, watched=None))


def _observe(state: CountState, supply: Supply, now: float) -> CountState:
    is_first = math.isnan(state.time)
    elapsed = 0 if is_first else now - state.time
    smoothed = supply.demand if is_first else state.smoothed
    smoothed += (supply.demand - smoothed) * min(elapsed / _TREND_SPANS, 1)
    recent, known = state.recent, state.safeguards.concurrency
    if supply.traffic:
        recent = follow_traffic(recent, supply.traffic)
        known = count_concurrency.learn(known, supply.traffic, recent, supply.serving, elapsed)
    if supply.rolling or supply.revision != state.safeguards.revision:
        known = count_concurrency.after_rollout(known)
    owner_replicas = state.safeguards.owner_replicas or supply.replicas
    safeguards = replace(state.safeguards, owner_replicas=owner_replicas, concurrency=known, revision=supply.revision)
    return state._replace(safeguards=safeguards, time=now, smoothed=smoothed, recent=recent)


def _review(safeguards: Safeguards, signs: Signs, replicas: int, now: float) -> tuple[Safeguards, int, Floor | None]:
    """Also the count to go back to, or 0, and the floor if it is new."""
    if watched := safeguards.watched:
        still_watched, restore, blame = count_rollback.review(watched, signs, now)
        floor = count_rollback.floor_after(safeguards.floor, watched, blame, now) if blame else None
        return replace(safeguards, watched=still_watched, floor=floor or safeguards.floor), restore, floor
    # Long after a scale-in, the load may outgrow the workers. Without latency samples, only failing pods show that.
    failing = 2 * signs.health.down >= replicas and not safeguards.concurrency.is_cpu_bound
    owner_replicas = safeguards.owner_replicas or 0
    return safeguards, owner_replicas if failing and replicas < owner_replicas else 0, None


def _try(
    trials: Trials, safeguards: Safeguards, supply: Supply, recent: RecentTraffic | None, terms: Terms, now: float
) -> tuple[Trials, int | None]:
    """Two experiments at once would spoil both, so a trial waits for the verdict on a scale-in that was undone."""
    awaits_cure = safeguards.watched is not None and safeguards.watched.undone_for is not None
    if awaits_cure or not terms.in_force:
        return Trials(failed=trials.failed), None
    if supply.traffic is None or recent is None:
        return trials, None
    pods = Pods(supply.replicas, supply.serving, terms.most, supply.health, terms.lead)
    return try_more_pods(trials, pods, supply.traffic, recent, safeguards.concurrency, now)


def _for_concurrency_up_to_owners(safeguards: Safeguards, recent: RecentTraffic | None) -> int:
    """A pod may have more workers than it has shown, so this only gives back pods that we took. A trial adds more."""
    if recent is None:
        return 0
    known = safeguards.concurrency
    return min(pods_for(max(known.peak, busy_workers(recent)), known, recent), safeguards.owner_replicas or 0)


def _enough(
    needs: dict[Rule, int], peak: float, cpu_rule: Rule, state: CountState, supply: Supply, terms: Terms
) -> tuple[int, Rule]:
    """The fewest replicas that a scale-in may leave now, and the rule that names the new count."""
    generous = supply._replace(demand=_HYSTERESIS * supply.demand)
    needs = needs | {cpu_rule: _replicas_for(_HYSTERESIS * peak, cpu_rule, generous, terms)[0]}
    known, owner_replicas = state.safeguards.concurrency, state.safeguards.owner_replicas or 0
    if known.is_seen and supply.traffic and state.recent:
        now_busy = pods_for(_HYSTERESIS * busy_workers(state.recent), known, state.recent)
        needs[Rule.CONCURRENCY] = max(needs[Rule.CONCURRENCY], now_busy)
    elif terms.least is None:
        needs[Rule.CONCURRENCY_UNKNOWN] = owner_replicas
    else:
        needs[Rule.CONCURRENCY_UNKNOWN] = min(owner_replicas, supply.replicas - 1)
    rule = max(needs, key=needs.__getitem__)
    return max(needs[rule], math.ceil(supply.replicas / 2)), rule


def _scale_in(
    pending: Pending, to: Count, supply: Supply, terms: Terms, now: float, period: float
) -> tuple[Count, Pending]:
    """Waits until fewer pods have been enough for a while, announces the scale-in, and then makes it."""
    hold = Count(supply.replicas, supply.replicas, Rule.STABILISING, to.peak)
    enough = max(to.replicas, pending.enough)
    if enough >= supply.replicas or supply.exhausted:
        guarded = to.replicas >= supply.replicas and to.rule in (Rule.CONCURRENCY, Rule.CONCURRENCY_UNKNOWN)
        return hold._replace(rule=to.rule) if guarded else hold, Pending()
    waiting = Pending(surplus_since=_since(pending.surplus_since, now), enough=enough)
    lately_hurt = now - supply.health.hurt_at < count_rollback.WATCH
    if now - waiting.surplus_since < terms.patience or not supply.settled or lately_hurt:
        return hold, waiting

    announced_at = _since(pending.announced_at, now)
    grown = supply.smallest >= supply.demand / enough + supply.reserve
    if now - announced_at >= _HANDOVER[0 if grown else 1] * period:
        return Count(enough, enough, to.rule, to.peak), Pending()
    return Count(supply.replicas, enough, Rule.HANDOVER, to.peak), waiting._replace(announced_at=announced_at)


def _greatest(needs: dict[Rule, int], terms: Terms) -> tuple[int, Rule]:
    rule = max(needs, key=needs.__getitem__)
    return _bounded(needs[rule], rule, terms)


def _peak(supply: Supply, outlook: Outlook, climb: float, lead: float) -> tuple[float, Rule]:
    headroom, trend, beyond = _HEADROOM, lead + _TREND, math.sqrt(lead / _DOUBLING_LEAD)
    if supply.crowded:  # all of the room is paid for, so a climb is carried only until the forecast has seen it
        headroom, trend, beyond = _HELD_HEADROOM, _TREND, min(beyond, 1)
    peaks = {
        Rule.HEADROOM: supply.demand * headroom,
        Rule.FORECAST: outlook.forecast,
        Rule.SURGE: supply.demand + outlook.surge + min(beyond * outlook.surge, _RECORD * supply.demand),
        Rule.TREND: min(supply.demand + trend * climb, _STEEPEST * supply.demand),
    }
    rule = max(peaks, key=peaks.__getitem__)
    return peaks[rule], rule


def _replicas_for(peak: float, rule: Rule, supply: Supply, terms: Terms) -> tuple[int, Rule]:
    # However little room there is, a pod is taken to put half of it to work: more pods cannot cure a low ceiling.
    carried = min(max(supply.room - supply.reserve, supply.room / 2), supply.room * terms.utilisation)
    for_peak = math.ceil(peak / carried)
    survivors = max(math.ceil(_SURVIVORS_HEADROOM * supply.demand / carried), 1)
    for_loss = _with_loss(survivors, supply, terms.survive)
    return _bounded(for_loss, Rule.SURVIVE, terms) if for_loss > for_peak else _bounded(for_peak, rule, terms)


def _with_loss(survivors: int, supply: Supply, survive: Survive) -> int:
    """The count that leaves this many after the loss. No count survives the loss of the only node or zone."""
    if survive == "None":
        return survivors
    if survive == "Pod" or len(supply.domains) < 2:
        return survivors + 1
    # A domain may be one pod ahead of the others without being favoured.
    share = max(1 / len(supply.domains), (max(supply.domains) - 1) / sum(supply.domains))
    return max(math.ceil(survivors / (1 - share) - 1e-9), survivors + 1)


def _bounded(replicas: int, rule: Rule, terms: Terms) -> tuple[int, Rule]:
    if replicas > terms.most:
        return terms.most, Rule.MAX_REPLICAS
    least = terms.least or 1
    return (least, Rule.MIN_REPLICAS) if replicas < least else (replicas, rule)


def _since(earlier: float, now: float) -> float:
    return now if math.isnan(earlier) else earlier
