"""Decides an IHPA's status and the spec of its ReplicaProfile."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from trimtab.api.ceilings import Ceiling
from trimtab.api.conditions import condition, ready, reconciling, stalled, stamped
from trimtab.api.horizontal.autoscaler import Autoscaler, AutoscalerSpec, AutoscalerStatus, PortraitValue
from trimtab.api.horizontal.portrait import BURST
from trimtab.api.horizontal.profile import Direction, ProfileSpec, ReplicaProfile
from trimtab.api.meta import Condition, find_condition
from trimtab.api.pause import ActivePause, noted
from trimtab.capacity.reverts import REVERTED, Standing
from trimtab_horizontal import futile, zero
from trimtab_horizontal.autoscaler.gray import Change
from trimtab_horizontal.autoscaler.providers import Choice, Dynamic, choose, earliest
from trimtab_horizontal.autoscaler.quota import QuotaLimit
from trimtab_horizontal.autoscaler.stability import Findings, Verdict, judge
from trimtab_horizontal.failure import CONFLICT, ConditionError, unready
from trimtab_horizontal.workload import Workload

_ACTIVE, _LIMITED = "ScalingActive", "ScalingLimited"
_PROVIDER_FAILED = "FailedUpdateAndFetchPortraitValue"


@dataclass(frozen=True)
class Observed:
    autoscaler: Autoscaler
    profile: ReplicaProfile | None = None  # its own, if that has the same target
    replicas: int | ConditionError = 0  # the workload's; it is needed only while there is no profile
    portraits: Mapping[str, Dynamic] = field(default_factory=dict)  # by portrait type
    findings: Findings | None = None
    ceiling: Ceiling = field(default_factory=Ceiling)
    quota: QuotaLimit = field(default_factory=QuotaLimit)
    standing: Standing = field(default_factory=Standing)  # of the profile's spec, if something keeps reverting it
    rival: str = ""
    is_switched_off: bool = False  # someone else has scaled the workload to 0
    pause: ActivePause | None = None  # at most grow-only


@dataclass(frozen=True)
class Plan:
    status: AutoscalerStatus
    profile: ProfileSpec | None  # None if there is to be none
    due: datetime | None = None
    repeats_step: bool = False  # the record of the profile's counts is already stored


def plan(observed: Observed, now: datetime) -> Plan:
    """For an IHPA that is valid and not paused."""
    observed, bounds = _under_ceiling(observed), observed.autoscaler.spec
    spec, status = observed.autoscaler.spec, observed.autoscaler.status
    choice = choose(spec.portrait_providers, observed.portraits, now)
    verdict = judge(observed.findings, status.cool_down, now)
    value, held_by_quota = _within_bounds(choice.value, observed, now)
    status = replace(_with_value(status, value), cool_down=verdict.cool_down, gray=None)
    limited = held_by_quota or _limited(bounds, observed.ceiling, choice)
    conditions = [*filter(None, [limited]), *_about_inputs(bounds, observed, choice, verdict), *_reverted(observed)]
    profile, due, repeats_step = None, earliest(choice.next_edge, verdict.resumes_at), False

    if observed.rival and spec.scale_mode == "Auto":
        conditions += ConditionError(CONFLICT, observed.rival).conditions(_ACTIVE)
    elif spec.scale_mode == "Preview":
        asks = f"{value.provider} would ask for {value.replicas} replicas" if value else "no provider has a value"
        conditions += [_activity(value, choice), *ready("Preview", asks)]
    elif observed.is_switched_off:  # as after a pause, it will go on from the count that it finds
        reason, message = zero.THEIRS.reason, zero.THEIRS.message
        conditions += [condition(_ACTIVE, False, reason, message), *ready(reason, message)]
        profile = replace(observed.profile.spec, paused=True) if observed.profile else None
    elif isinstance(observed.replicas, ConditionError):
        conditions += observed.replicas.conditions(_ACTIVE)
        # The first value does not depend on the present count, so it can wait in a profile for its workload.
        if value and observed.autoscaler.status.current_portrait_value is None and not _doubt(choice, verdict):
            profile = _profile(spec, Change(spec.behavior, value.replicas, value.replicas))
    else:
        recorded, missed = _recorded_change(observed, now)
        change, held = _next_change(observed, recorded, value, choice, verdict, now)
        repeats_step = missed and change.online == recorded.online
        status = replace(status, gray=change.stored)
        if value or observed.profile or change.goal != observed.replicas:
            profile = observed.profile.spec if observed.profile and observed.standing.held else _profile(spec, change)
        due = earliest(due, change.due if change.due and change.due > now else None)
        conditions += [_activity(value, choice), *_progress(observed, value, choice, change, held)]
    status = with_conditions(observed.autoscaler, status, noted(conditions, observed.pause), now)
    return Plan(status, profile, due, repeats_step)


def as_found(autoscaler: Autoscaler, paused: ReplicaProfile, workload: Workload) -> tuple[Autoscaler, ReplicaProfile]:
    """After a pause it goes on from the count that it finds, which a person may have changed meanwhile."""
    if workload.replicas == sum(paused.spec.counts):
        return autoscaler, paused
    spec = replace(paused.spec, online_replicas=workload.replicas, cutoff_replicas=0, standby_replicas=0)
    return replace(autoscaler, status=replace(autoscaler.status, gray=None)), replace(paused, spec=spec)


def with_conditions(
    autoscaler: Autoscaler, status: AutoscalerStatus, conditions: list[Condition], now: datetime
) -> AutoscalerStatus:
    generation = autoscaler.metadata.generation
    stamps = stamped(conditions, autoscaler.status.conditions, generation, now)
    return replace(status, observed_generation=generation, conditions=stamps)


def _under_ceiling(observed: Observed) -> Observed:
    spec, most = observed.autoscaler.spec, observed.ceiling.most
    spec = replace(spec, min_replicas=min(spec.min_replicas, most), max_replicas=min(spec.max_replicas, most))
    return dataclasses.replace(observed, autoscaler=replace(observed.autoscaler, spec=spec))


def _within_bounds(
    value: PortraitValue | None, observed: Observed, now: datetime
) -> tuple[PortraitValue | None, Condition | None]:
    """Also the condition, if a quota holds it. A count that the user has written out may fill the quota."""
    if value is None:
        return None, None
    spec, quota = observed.autoscaler.spec, observed.quota
    allowed = wanted = _bounded(value.replicas, spec)
    if wanted > quota.most:
        written = choose(spec.portrait_providers, {}, now).value
        allowed = min(wanted, max(quota.most, spec.min_replicas, written.replicas if written else 0))
    is_held = min(allowed, quota.admitted) < wanted
    return replace(value, replicas=allowed), quota.condition(wanted, allowed) if is_held else None


def _reverted(observed: Observed) -> tuple[Condition, ...]:
    below = find_condition(observed.profile.status.conditions, REVERTED) if observed.profile else None
    return observed.standing.conditions or ((below,) if below else ())


def _recorded_change(observed: Observed, now: datetime) -> tuple[Change, bool]:
    """Also whether its last step has missed the profile. Then the wait begins anew, so that no step is skipped."""
    if observed.profile:
        online, *parked = observed.profile.spec.counts
    else:
        assert isinstance(observed.replicas, int)
        online, parked = observed.replicas, []
    autoscaler = observed.autoscaler
    change = Change.resumed(autoscaler.spec.behavior, autoscaler.status.gray, online, sum(parked), now)
    if change.is_ahead_of(online) and not observed.standing.held:
        return dataclasses.replace(change, stepped_at=now), True
    return change.ended_if_at(online, sum(parked), now), False


def _next_change(
    observed: Observed, change: Change, value: PortraitValue | None, choice: Choice, verdict: Verdict, now: datetime
) -> tuple[Change, str]:
    """The change after this pass, and why it is held if it is."""
    spec, status = observed.autoscaler.spec, observed.autoscaler.status
    if verdict.rolls_back:
        change = change.rolled_back(now)

    trouble = "a stability checker has seen trouble" if verdict.cool_down else ""
    doubt = _doubt(choice, verdict) or ("it may only grow" if observed.pause else "")
    goal = value.replicas if value else _bounded(change.online, spec)
    if doubt and not observed.pause and goal < change.online > spec.max_replicas:
        return _stepped(change.toward(spec.max_replicas), value, status, now), ""
    wanted = change.toward(goal)
    if wanted.rises and not (trouble and wanted.strategy and not _is_urgent(value)):
        wanted = _stepped(wanted, value, status, now)
        return wanted if trouble or doubt else wanted.released(now), ""
    if not (trouble or doubt):
        return _stepped(wanted, value, status, now).released(now), ""
    if change.online < spec.min_replicas:
        change = change.toward(spec.min_replicas).at_once()
    return change, (trouble or doubt) if goal != change.online or change.parked else ""


def _stepped(change: Change, value: PortraitValue | None, status: AutoscalerStatus, now: datetime) -> Change:
    is_first = status.current_portrait_value is None
    return change.at_once() if is_first or (change.rises and _is_urgent(value)) else change.advanced(now)


def _is_urgent(value: PortraitValue | None) -> bool:
    return value is not None and value.provider == f"Dynamic-{BURST}"


def _doubt(choice: Choice, verdict: Verdict) -> str:
    """Why nothing may be scaled down."""
    if choice.failures:
        return "a provider is failing"
    if choice.pending:
        return f"{choice.pending[0]} has yet to run"
    return "a stability checker has no metric" if verdict.in_doubt else ""


def _bounded(replicas: int, spec: AutoscalerSpec) -> int:
    return min(max(replicas, spec.min_replicas), spec.max_replicas)


def _with_value(status: AutoscalerStatus, value: PortraitValue | None) -> AutoscalerStatus:
    current = status.current_portrait_value
    if value and current and (value.provider, value.replicas) != (current.provider, current.replicas):
        status = replace(status, previous_portrait_value=current)
    return replace(status, current_portrait_value=value or current)


def _profile(spec: AutoscalerSpec, change: Change) -> ProfileSpec:
    up, down = spec.behavior.scale_up, spec.behavior.scale_down
    state = down.gray_strategy and down.gray_strategy.gray_state
    direction: Direction = (
        ("Neither" if down.disabled else "Down") if up.disabled else "Up" if down.disabled else "Both"
    )
    return ProfileSpec(
        spec.scale_target_ref,
        online_replicas=change.online,
        cutoff_replicas=change.parked if state == "Cutoff" else 0,
        standby_replicas=change.parked if state == "Standby" else 0,
        allowed_scaling_direction=direction,
        behavior=spec.behavior.replica_profile,
    )


def _activity(value: PortraitValue | None, choice: Choice) -> Condition:
    if value:
        return condition(_ACTIVE, True, "SucceededAutoscaling", f"{value.provider} decides")
    if choice.pending and not choice.failures:
        return condition(_ACTIVE, False, "WaitingForPortrait", f"{choice.pending[0]} has yet to run")
    message = "; ".join(("no provider has a value, so the count stays", *choice.failures))
    return condition(_ACTIVE, False, "NoValidPortraitValue", message)


def _limited(spec: AutoscalerSpec, ceiling: Ceiling, choice: Choice) -> Condition | None:
    if _bounded(choice.value.replicas if choice.value else 0, spec) > ceiling.most:
        return ceiling.condition
    if choice.value is None:
        return None
    if choice.value.replicas < spec.min_replicas:
        return condition(_LIMITED, True, "TooFewReplicas", f"minReplicas raises the count to {spec.min_replicas}")
    if choice.value.replicas > spec.max_replicas:
        return condition(_LIMITED, True, "TooManyReplicas", f"maxReplicas lowers the count to {spec.max_replicas}")
    return condition(_LIMITED, False, "DesiredWithinRange", "the count is within the bounds")


def _about_inputs(spec: AutoscalerSpec, observed: Observed, choice: Choice, verdict: Verdict) -> Iterator[Condition]:
    if choice.failures:
        yield condition("ProviderFailing", True, _PROVIDER_FAILED, "; ".join(choice.failures))
    if verdict.condition:
        yield verdict.condition
    in_portraits = (f"Dynamic-{type_}: {each.futile}" for type_, each in observed.portraits.items() if each.futile)
    yield from futile.unsupported((*futile.in_autoscaler(spec), *in_portraits))


def _progress(
    observed: Observed, value: PortraitValue | None, choice: Choice, change: Change, held: str
) -> Iterator[Condition]:
    goal = value.replicas if value else change.goal
    counts = f"{change.online} online" + (f" and {change.parked} parked" if change.parked else "")
    counts += (f", on the way to {goal}" if goal != change.online else "") + (f"; held, as {held}" if held else "")
    differs = goal != change.online
    yield condition("GrayProgressing", differs, f"Replicas{'Not' * differs}MatchPortrait", counts)

    if observed.profile and (stuck := find_condition(observed.profile.status.conditions, "Stalled")):
        yield from stalled(stuck.reason, f"its ReplicaProfile reports: {stuck.message}")
    elif choice.failures:
        yield from unready(_PROVIDER_FAILED, "; ".join(choice.failures))
    elif held and observed.pause:
        yield from ready("Active", counts)
    elif held or change.stored:
        yield from reconciling("Held" if held else "Changing", counts)
    elif value is None and choice.pending:
        yield from reconciling("WaitingForPortrait", f"{choice.pending[0]} has yet to run")
    else:
        yield from ready("Active", counts)
