"""Holds a desired size within the SLA's bounds and within what the API server will accept."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from trimtab.api.ceilings import Ceiling, ceiling_of
from trimtab.api.core import LimitRange, ResourceQuota
from trimtab.api.meta import Object
from trimtab.api.obstacles import MEMORY_LIMIT_STAYS, keeping_memory_limit
from trimtab.api.quantity import spell
from trimtab.api.size import UNBOUNDED, Amount, Resource, Size
from trimtab.capacity import limit_ranges
from trimtab.capacity.envelope import Envelope, within_class
from trimtab.capacity.quota import tightest
from trimtab.matching.managed_pod import ManagedPod
from trimtab.messages.nodescales import Binding
from trimtab.sizing.constants import SMALLEST_CPU
from trimtab.sizing.memory import MARGIN


class Rules(NamedTuple):
    """A namespace's constraints."""

    ranges: Sequence[LimitRange] = ()
    quotas: Sequence[ResourceQuota] = ()
    siblings: Sequence[int] = ()  # the CPU requests of all the SLA's pods, if there is a quota
    namespace: Object | None = None
    kept_free: Size = Size()  # of the quotas, for a rollout's surge pod


class Wish(NamedTuple):
    cpu: int
    limit_ratio: float  # 0 leaves the CPU limit alone
    may_shrink: bool
    fits_in_memory: bool | None = None  # whether its usage leaves a margin under the SLA's maximum, if that is known
    memory: Amount | None = None  # as it is, if None
    least_limit: int = 0  # of CPU, unless spec.maxResources is lower
    floor: int = 0  # the CPU that a full node should leave it


class Capped(NamedTuple):
    size: Size
    floor: int
    binding: Binding | None  # None if the wish stands
    cause: str = ""
    memory_note: str = ""
    most: int = UNBOUNDED  # the CPU request that it may ever have
    least: int = 0  # and the one under which the API server would refuse it
    kept_free: Size = Size()  # what the resizer must leave of the quotas as it grows

    def at_least(self, present: Size) -> "Capped":
        """For grow-only mode, in which neither the law, nor a bound, nor contention takes anything away."""
        cpu_falls, memory_falls = present.cpu.exceeds(self.size.cpu), present.memory.exceeds(self.size.memory)
        size = Size(present.cpu if cpu_falls else self.size.cpu, present.memory if memory_falls else self.size.memory)
        binding = Binding.GROW_ONLY if cpu_falls else self.binding
        return self._replace(size=size, floor=max(self.floor, present.cpu.request), binding=binding)


def fits_in_memory(managed: ManagedPod, used: int | None) -> bool | None:
    return None if used is None else used * MARGIN <= managed.policy.memory.most


def cap(managed: ManagedPod, wish: Wish, rules: Rules) -> Capped:
    pod, container = managed.pod, managed.container
    envelope = _envelope(managed, "cpu", rules)
    ceiling = ceiling_of(rules.namespace, "cpu", managed.applied.cpu.request)
    cpu, least, binding = _cap_cpu(managed, wish, envelope, ceiling, rules.siblings)
    fixed_limit = 0 if wish.limit_ratio else managed.applied.cpu.limit
    under_limits = min(fixed_limit or UNBOUNDED, _under_pod_limit(managed, "cpu"))
    most = max(min(managed.policy.cpu.most, ceiling.most, envelope.most, under_limits), 1)
    memory, note = _cap_memory(managed, wish, rules)
    size = within_class(pod, container.name, Size(cpu, memory))
    if size != managed.applied and (cause := limit_ranges.objection(pod.resized(container.name, size), rules.ranges)):
        stays = managed.applied.cpu.request
        return Capped(managed.applied, stays, Binding.LIMIT_RANGE, cause, most=stays, least=stays)
    floor = min(max(managed.policy.cpu.least, least, wish.floor), size.cpu.request)
    cause = ceiling.cause if binding is Binding.CEILING else _quota(managed, rules) if binding is Binding.QUOTA else ""
    return Capped(size, floor, binding, cause, note, most, least, _kept_free(managed, size, rules))


def _envelope(managed: ManagedPod, resource: Resource, rules: Rules) -> Envelope:
    """The surge pod's room is kept from growth. A pod that only goes back to its template's size may have it."""
    pod, container, template = managed.pod, managed.container, managed.template[resource]
    whole = Envelope.of(pod, container, resource, rules.ranges, rules.quotas)
    if rules.kept_free[resource] == Amount():
        return whole
    rest = Envelope.of(pod, container, resource, rules.ranges, rules.quotas, rules.kept_free[resource]).quota
    request = max(rest.request, min(template.request, whole.quota.request))
    return replace(whole, quota=Amount(request, max(rest.limit, min(template.limit, whole.quota.limit))))


def _kept_free(managed: ManagedPod, size: Size, rules: Rules) -> Size:
    """Pods are decided side by side, each on the same free room. The resizer takes them one at a time."""

    def kept(resource: Resource) -> Amount:
        grows = size[resource].exceeds(managed.requested[resource])
        return rules.kept_free[resource] if grows and size[resource].exceeds(managed.template[resource]) else Amount()

    return Size(kept("cpu"), kept("memory"))


def _quota(managed: ManagedPod, rules: Rules) -> str:
    quota = tightest(managed.pod, "cpu", rules.quotas)
    surge = ", beside what is kept for a rollout's surge pod" if rules.kept_free.cpu != Amount() else ""
    return f"the ResourceQuota {quota.key.name} has no more CPU for it{surge}" if quota else ""


def _cap_cpu(
    managed: ManagedPod, wish: Wish, envelope: Envelope, ceiling: Ceiling, siblings: Sequence[int]
) -> tuple[Amount, int, Binding | None]:
    bounds, now = managed.policy.cpu, managed.applied.cpu
    fixed_limit = now.limit if not wish.limit_ratio else 0
    least_limit = fixed_limit or (min(wish.least_limit, bounds.most, envelope.most) if wish.limit_ratio else 0)
    lowest = envelope.least_under(least_limit) if least_limit else envelope.least
    smallest = max(lowest, SMALLEST_CPU)

    request, binding = wish.cpu, None
    for rule, least, most in (  # a later rule overrides an earlier one
        (Binding.MIN_RESOURCES, bounds.least, UNBOUNDED),
        (Binding.MAX_RESOURCES, 0, bounds.most),
        (Binding.CONTAINER_LIMIT, 0, min(fixed_limit or UNBOUNDED, _under_pod_limit(managed, "cpu"))),
        (Binding.CEILING, 0, max(ceiling.most, SMALLEST_CPU)),
        (Binding.LIMIT_RANGE, lowest, envelope.most),
        (Binding.QUOTA, 0, _share_of_quota(managed, envelope, siblings)),
    ):
        if not least <= request <= most:
            request, binding = min(max(request, least), most), rule

    if not wish.may_shrink and request <= now.request:
        if least_limit <= now.limit:
            return now, smallest, None
        request, binding = now.request, None
    if not wish.limit_ratio:
        return Amount(request, fixed_limit), smallest, binding
    scaled = math.ceil(request * wish.limit_ratio - 1e-9)
    limit = max(min(scaled, bounds.most), least_limit, 0 if wish.may_shrink else now.limit)
    return envelope.fit(Amount(request, limit)), smallest, binding


def _under_pod_limit(managed: ManagedPod, resource: Resource) -> int:
    """The most that it can request without raising a pod-level limit that is to stay."""
    whole = managed.pod.spec.resources.amount(resource) if managed.pod.spec.resources else Amount()
    if managed.policy.scales_limits or managed.facts.is_guaranteed or managed.obstacle or not whole.limit:
        return UNBOUNDED
    return managed.requested[resource].request + max(whole.limit - whole.request - 1, 0)


def _share_of_quota(managed: ManagedPod, envelope: Envelope, siblings: Sequence[int]) -> int:
    """An even share, since the pod that asked first would keep what it took while its siblings starved."""
    most, own = min(envelope.quota.request, envelope.quota.limit), managed.container.resources.size.cpu.request
    even = -(-(sum(siblings) + most - own) // len(siblings)) if siblings else most
    return min(most, max(even, own))


def _cap_memory(managed: ManagedPod, wish: Wish, rules: Rules) -> tuple[Amount, str]:
    bounds, now = managed.policy.memory, managed.applied.memory
    envelope = _envelope(managed, "memory", rules)
    ceiling = ceiling_of(rules.namespace, "memory", now.request)
    within_bounds = bounds.clamp((wish.memory or now).request or bounds.default)
    within_bounds = min(within_bounds, _under_pod_limit(managed, "memory"))
    request = min(within_bounds, max(ceiling.most, now.request))  # it stops growth, and takes no memory away
    if envelope.guaranteed:
        wanted = Amount(request, request)
    elif now.limit and managed.policy.scales_limits:
        wanted = Amount(request, min(max(now.limit, request), bounds.most))
    else:
        wanted = Amount(min(request, max(now.limit, bounds.least)) if now.limit else request, now.limit)
    short = wish.memory is not None and wish.memory.request > max(wanted.request, now.request)
    note = "it needs more than its limit or spec.maxResources allows" if short else ""
    note = ceiling.cause if request < within_bounds else note
    kept = keeping_memory_limit(managed.pod, managed.container, Size(memory=wanted)).memory
    if kept != wanted != now:
        wanted, note = kept, MEMORY_LIMIT_STAYS
    if wanted == now:
        return now, note

    if managed.container.restarts_on_resize("memory"):
        return now, "its resizePolicy would restart it"
    if rival := managed.rivals.get("memory"):
        return now, f"{rival} governs its memory"
    if wanted.limit and wanted.request > wanted.limit:
        return now, "its limit is lower, and controlledValues is RequestsOnly"
    if wanted.request < now.request or wanted.limit < now.limit:
        if wish.fits_in_memory is None or not wish.may_shrink:
            return now, "its usage is not known"
        if not wish.fits_in_memory:
            return now, f"it uses too much to fit in {spell('memory', bounds.most)} with a margin"
    fitted = envelope.fit(wanted)
    return fitted, note if fitted == wanted else "a LimitRange or ResourceQuota does not allow it"
