"""An SLA's status: what it says, and when it has changed enough to be worth a write."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from trimtab.api import duration
from trimtab.api.conditions import condition, ready, reconciling, stalled, stamped
from trimtab.api.kinds import SLA
from trimtab.api.meta import Condition, find_condition
from trimtab.api.pause import noted, stops
from trimtab.api.quantity import spell, units
from trimtab.api.sla import MOVED, SCALING, SUBJECT_TO_LABEL, ServiceLevelAgreement, SlaStatus
from trimtab.capacity import health_story, totals
from trimtab.capacity.size_story import WHY, rollback_story
from trimtab.matching.managed_pod import Coverage
from trimtab.matching.sla_policy import unsupported_fields
from trimtab.messages.nodescales import Binding, Entry
from trimtab.sizing.policy import Policy

ROUTINE = ("Active", "OnTarget", "LabelTaken")  # reasons that need nobody's attention

_COARSE_BUCKETS = 2  # upper over lower edge
_FEW_REQUESTS, _ENOUGH_REQUESTS = 5, 20  # in a window; two marks, so that the condition does not flap

_OBSTACLES = tuple(Binding)[: tuple(Binding).index(Binding.NO_SAMPLES)]  # the rules that can be blamed for a miss
_CALM = (Binding.LULL, *tuple(Binding)[tuple(Binding).index(Binding.TARGET) : tuple(Binding).index(Binding.OVERRIDE)])


def invalid(problem: str, generation: int, previous: SlaStatus, now: datetime) -> SlaStatus:
    conditions = stamped(stalled("InvalidSpec", problem), previous.conditions, generation, now)
    return SlaStatus(observed_generation=generation, conditions=conditions)


def status_of(
    sla: ServiceLevelAgreement, policy: Policy, coverage: Coverage, entries: Sequence[Entry], now: datetime
) -> SlaStatus:
    """`entries` are the latest grants of the managed pods."""
    observed = _observed(policy, entries)
    target = policy.target if policy.has_latency else policy.utilisation
    spelled = duration.spell if policy.has_latency else "{:.0%}".format
    grants = {entry.uid: entry.granted for entry in entries if entry.granted}
    pause = coverage.pause or next((managed.pause for managed in coverage.managed_pods if managed.pause), None)
    conditions = [
        *_readiness(policy, coverage, entries, now),
        _target_met(policy, coverage, entries, now),
        *_warnings(sla, policy, coverage, entries, now),
    ]
    return SlaStatus(
        observed_generation=sla.metadata.generation,
        target=spelled(target),
        observed="" if observed is None else spelled(observed),
        pods=len(coverage.managed_pods),
        cpu=spell("cpu", sum(managed.applied.cpu.request for managed in coverage.managed_pods)),
        recommended_cpu=spell(
            "cpu", sum(grants.get(m.pod.metadata.uid, m.applied).cpu.request for m in coverage.managed_pods)
        ),
        shortfall=spell("cpu", sum(entry.shortfall for entry in entries)),
        binding=totals.worst_binding(entries),
        conditions=stamped(noted(conditions, pause), sla.status.conditions, sla.metadata.generation, now),
    )


def own_part(status: SlaStatus) -> SlaStatus:
    """The status without what the horizontal service writes."""
    conditions = tuple(each for each in status.conditions if each.type not in (SCALING, MOVED))
    return replace(status, desired_replicas=None, staying_replicas=None, last_move=None, conditions=conditions)


def says_something_new(old: SlaStatus, new: SlaStatus) -> bool:
    """Figures that only jitter are not news, so that a steady state writes nothing."""
    if (old.conditions, old.pods, old.cpu) != (new.conditions, new.pods, new.cpu):
        return True
    unreliable = find_condition(new.conditions, "SamplesUnreliable")
    if unreliable and unreliable.reason == "TooFewRequests":
        old = replace(old, observed=new.observed, binding=new.binding if _is_calm(old, new) else old.binding)
    try:
        latency = [_figure(status.observed) for status in (old, new)]
        return (
            old.binding != new.binding
            or moved(*latency, at_least=0.15 * _figure(new.target))
            or moved(units("cpu", old.shortfall or 0), units("cpu", new.shortfall or 0), at_least=0)
            or (old.recommended_cpu == old.cpu) != (new.recommended_cpu == new.cpu)
            or moved(units("cpu", old.recommended_cpu or 0), units("cpu", new.recommended_cpu or 0), at_least=0)
        )
    except ValueError:  # someone else wrote the old status
        return True


def moved(old: float, new: float, *, at_least: float) -> bool:
    return abs(new - old) > max(0.25 * max(old, new), at_least)


def _figure(text: str) -> float:
    return float(text.removesuffix("%")) if text.endswith("%") else duration.seconds(text or "0")


def _observed(policy: Policy, entries: Sequence[Entry]) -> float | None:
    return totals.response_time(entries) if policy.has_latency else totals.utilisation(entries)


def _is_measured(policy: Policy, entry: Entry) -> bool:
    return (entry.sample if policy.has_latency else entry.usage) is not None


def _is_calm(*statuses: SlaStatus) -> bool:
    return all(status.binding in _CALM for status in statuses)


def _readiness(policy: Policy, coverage: Coverage, entries: Sequence[Entry], now: datetime) -> list[Condition]:
    if not coverage.services:
        return reconciling("NoServices", "spec.service.selector matches the labels of no Service in this namespace")
    if not coverage.selecting:
        return stalled("NoSelector", "its Services have no selector, so no pod can be found through them")
    if health_story.is_failing(coverage.pods, now):
        return reconciling("PodsDown", "its pods have restarted or fail their probes, and none is ready")
    if not coverage.managed_pods:
        if coverage.blocked:
            return stalled("NotResizable", _blocked(coverage))
        if coverage.lost_to:
            return stalled("Conflict", _lost(coverage))
        return ready("NoPods", "its Services select no running pod")
    if not entries:
        return reconciling("Waiting", "no grant has arrived for its pods; `trimtab status` shows the services")
    if not any(_is_measured(policy, entry) for entry in entries):
        return reconciling("NoSamples", _unsampled(policy, entries))
    if rival := _rival(coverage):
        return ready("Preview", rival)
    if not policy.preview and all(managed.obstacle for managed in coverage.managed_pods):
        return ready("CountOnly", f"only the count is changed, and sizes are recommended; {_blocked(coverage)}")
    if policy.preview:
        is_learning = any(entry.binding in (Binding.LEARNING, Binding.STARTING) for entry in entries)
        return ready(
            "Preview", f"{'it is still learning' if is_learning else 'sizes are reported'}, and no pod is changed"
        )
    return ready("Active", "pods are resized in place")


def _target_met(policy: Policy, coverage: Coverage, entries: Sequence[Entry], now: datetime) -> Condition:
    if outage := health_story.outage(coverage.pods, now):
        return condition("TargetMet", False, *outage)
    if (met := totals.meets_target(entries, policy.target if policy.has_latency else None)) is None:
        return condition("TargetMet", None, "NoSamples")
    if met:
        return condition("TargetMet", True, "OnTarget", "the target is met")
    slow = [entry for entry in entries if entry.urgency > 1]
    for binding in _OBSTACLES:
        if blamed := next((entry for entry in slow if entry.binding == binding), None):
            return condition("TargetMet", False, binding, blamed.cause or WHY[binding])
    if all(entry.preview for entry in entries):
        paused = any(stops(managed.pause) for managed in coverage.managed_pods)
        return condition("TargetMet", False, "Paused" if paused else "Preview", "the recommended sizes are not applied")
    return condition("TargetMet", False, "Resizing", "pods are being resized")


def _warnings(
    sla: ServiceLevelAgreement, policy: Policy, coverage: Coverage, entries: Sequence[Entry], now: datetime
) -> Iterator[Condition]:
    """Conditions that are present only while they are true."""
    if trouble := health_story.trouble(coverage.pods, now):
        yield condition("PodsUnhealthy", True, *trouble)
    if rollback := health_story.last_rollback(entries):
        yield condition("RolledBack", True, rollback.symptom, rollback_story(rollback))
    if rival := _rival(coverage):
        yield condition("Conflict", True, "RivalAutoscaler", rival)
    elif coverage.lost_to:
        yield condition("Conflict", True, "OlderAgreement", _lost(coverage))
    if coverage.labels_lost_to and not coverage.lost_to:
        service, owner = min(coverage.labels_lost_to.items())
        message = f"the label {SUBJECT_TO_LABEL} of the Service {service} is for the older {SLA.name} {owner}"
        yield condition("ServiceShared", True, "LabelTaken", message)
    count_only = coverage.managed_pods and all(managed.obstacle for managed in coverage.managed_pods)
    if coverage.blocked and not count_only:
        yield condition("PodsSkipped", True, "NotResizable", _blocked(coverage))
    elif barred := next((e for e in entries if e.binding == Binding.LIMIT_RANGE and e.cause and e.sample), None):
        yield condition("PodsSkipped", True, "LimitRange", f"pod {barred.pod}: {barred.cause}")
    if blocked := min((e for e in entries if e.is_blocked), key=lambda e: (e.pod, e.container), default=None):
        message = f"pod {blocked.pod}: {WHY[blocked.binding]}: {blocked.cause}"
        yield condition("ResizeBlocked", True, blocked.binding, message)
    if doubt := _doubt_about_samples(sla, policy, entries):
        yield condition("SamplesUnreliable", True, *doubt)
    if unmet := next((entry for entry in entries if entry.memory_note), None):
        yield condition("MemoryBoundUnmet", True, "MemoryUnchanged", f"pod {unmet.pod}: {unmet.memory_note}")
    if fields := list(unsupported_fields(sla.spec, policy)):
        yield condition("UnsupportedFields", True, "Ignored", "; ".join(fields))


def _doubt_about_samples(
    sla: ServiceLevelAgreement, policy: Policy, entries: Sequence[Entry]
) -> tuple[str, str] | None:
    samples = [entry.sample for entry in entries if entry.sample]
    if not all(_is_measured(policy, entry) for entry in entries):
        return "Missing", _unsampled(policy, entries)
    if any((sample.bucket_ratio or 0) > _COARSE_BUCKETS for sample in samples):
        return "CoarseBuckets", "the histogram has no bucket edges within a factor of 2 around the target"
    before = find_condition(sla.status.conditions, "SamplesUnreliable")
    mark = _ENOUGH_REQUESTS if before and before.reason == "TooFewRequests" else _FEW_REQUESTS
    if samples and sum(sample.throughput * sample.window for sample in samples) < mark * len(samples):
        return "TooFewRequests", "the pods see too few requests for a steady mean, so they shrink slowly"
    return None


def _rival(coverage: Coverage) -> str:
    rival = next((managed.rivals["cpu"] for managed in coverage.managed_pods if "cpu" in managed.rivals), "")
    return rival and f"{rival} also governs the CPU of these pods, so sizes are only reported"


def _lost(coverage: Coverage) -> str:
    return f"the older {SLA.name} {', '.join(sorted(coverage.lost_to))} manages the same container of these pods"


def _blocked(coverage: Coverage) -> str:
    (pod, obstacle), *others = coverage.blocked
    return f"pod {pod.key.name}{f' (and {len(others)} more)' if others else ''}: {obstacle.message}"


def _unsampled(policy: Policy, entries: Sequence[Entry]) -> str:
    entry = next(entry for entry in entries if not _is_measured(policy, entry))
    return f"pod {entry.pod} is held at its size: {entry.cause}"
