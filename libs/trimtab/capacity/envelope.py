"""The sizes that the API server will accept for one container: its LimitRanges, quotas and QoS class."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trimtab.api.core import LimitRange, ResourceQuota
from trimtab.api.pod import Container, Pod
from trimtab.api.size import RESOURCES, UNBOUNDED, Amount, Resource, Size
from trimtab.api.size_requests import with_sizes
from trimtab.capacity.accounting import pod_amount
from trimtab.capacity.limit_ranges import Rule, objection, rules_for
from trimtab.capacity.quota import headroom

_NOTHING = Amount()


@dataclass(frozen=True, slots=True)
class Envelope:
    """For one resource. `least` and `most` come from LimitRanges, and `quota` is the most that quotas allow."""

    least: int
    most: int
    quota: Amount
    ratios: tuple[tuple[Rule, Amount], ...]
    guaranteed: bool

    @classmethod
    def of(
        cls,
        pod: Pod,
        container: Container,
        resource: Resource,
        ranges: Sequence[LimitRange],
        quotas: Sequence[ResourceQuota],
        kept_free: Amount = _NOTHING,
    ) -> "Envelope":
        """`kept_free` is the part of the quotas that growth may not take."""
        now, unused = container.resources.amount(resource), headroom(pod, resource, quotas)
        spare = Amount(max(unused.request - kept_free.request, 0), max(unused.limit - kept_free.limit, 0))
        least, most, ratios = 0, UNBOUNDED, []
        for rule, others in rules_for(pod, container.name, resource, ranges):
            least = max(least, rule.least - (min(others.request, others.limit) if now.limit else others.request))
            most = min(most, rule.most - (others.limit if now.limit else others.request))
            if rule.ratio:
                ratios.append((rule, others))
                if rule.ratio > 1:  # below this, even a limit equal to the request is too high
                    own_ratio = rule.ratio - 1 if now.limit else rule.ratio
                    least = max(least, math.ceil((others.limit - rule.ratio * others.request) / own_ratio))
        quota = Amount(now.request + spare.request, now.limit + spare.limit if now.limit else UNBOUNDED)
        return cls(least, most, quota, tuple(ratios), pod.status.qos_class == "Guaranteed")

    def least_under(self, limit: int) -> int:
        """The least request, if the limit stays as it is."""
        needs = ((limit + others.limit) / rule.ratio - others.request for rule, others in self.ratios if rule.ratio)
        return max(self.least, math.ceil(max(needs, default=0)))

    def fit(self, wanted: Amount) -> Amount:
        """The nearest acceptable amount. It never adds a request or a limit that `wanted` leaves out."""
        if not wanted.request:
            return wanted
        request = min(max(wanted.request, self.least), self.most, self.quota.request, self.quota.limit)
        if self.guaranteed:
            return Amount(request, request)
        if not wanted.limit:
            return Amount(request)
        tops = ((request + others.request) * rule.ratio - others.limit for rule, others in self.ratios if rule.ratio)
        limit = min(wanted.limit, self.most, self.quota.limit, math.floor(min(tops, default=UNBOUNDED)))
        return Amount(request, max(limit, request))


def within_class(pod: Pod, name: str, size: Size) -> Size:
    """A Burstable pod may not become Guaranteed, so its CPU request stays a millicore under the limit."""
    if pod.status.qos_class == "Guaranteed" or not size.guaranteed:
        return size
    if not all(other.resources.size.guaranteed for other in pod.all_containers if other.name != name):
        return size
    return Size(Amount(size.cpu.request - 1, size.cpu.limit), size.memory)


def objection_to(
    pod: Pod, sizes: Mapping[str, Size], ranges: Sequence[LimitRange], quotas: Sequence[ResourceQuota]
) -> str:
    """Why admission would refuse exactly these sizes; empty if it would not."""
    resized = with_sizes(pod, sizes)
    for resource in RESOURCES:
        old, new, spare = pod_amount(pod, resource), pod_amount(resized, resource), headroom(pod, resource, quotas)
        if new.request - old.request > spare.request or new.limit - old.limit > spare.limit:
            return f"a ResourceQuota leaves too little {resource}"
    return objection(resized, ranges)
