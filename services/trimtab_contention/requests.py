"""Answers the sizes that pods' annotations ask for. They are served before the proposals share what is left."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.api import size_requests
from trimtab.api.ceilings import ceiling_of
from trimtab.api.core import LimitRange, ResourceQuota
from trimtab.api.meta import Key, Object
from trimtab.api.pod import Pod
from trimtab.api.size import RESOURCES, Resource, Size
from trimtab.capacity.accounting import footprint, growth
from trimtab.capacity.envelope import objection_to
from trimtab.capacity.solver import Claim, Policy, solve
from trimtab.messages.nodescales import Binding, Entry, Request
from trimtab_contention.claims import Claimant, asked_claim


class NamespaceRules(NamedTuple):
    ranges: Sequence[LimitRange] = ()
    quotas: Sequence[ResourceQuota] = ()
    namespace: Object | None = None


Constraints = Callable[[str], NamespaceRules]


def unconstrained(_: str) -> NamespaceRules:
    return NamespaceRules()


def yielding(entry: Entry, pod: Pod) -> Entry:
    """The entry, less its wishes for what an annotation has asked for."""
    pinned = size_requests.pinned(pod, entry.container)
    if "memory" in pinned:
        entry = replace(entry, capped=Size(entry.capped.cpu, entry.requested.memory), memory_note="")
    if "cpu" in pinned:
        capped = Size(entry.requested.cpu, entry.capped.memory)
        entry = replace(
            entry,
            capped=capped,
            floor=capped.cpu.request,
            least=capped.cpu.request,
            most=capped.cpu.request,
            held=True,
            binding=Binding.asked_of(pod),
        )
    return entry


def answer_requests(
    pods: Sequence[Pod],
    room: Mapping[Resource, int],
    managed: Sequence[Claimant],
    policy: Policy,
    constraints: Constraints,
) -> tuple[tuple[Request, ...], dict[Resource, int]]:
    """The answers, and the room that they leave. CPU may come from `managed`, as far as the solver would give it."""
    asking = sorted(
        (pod for pod in pods if pod.running and size_requests.asks(pod)), key=lambda pod: (-pod.spec.priority, pod.key)
    )
    # What a tenant was given before counts against its share, or it could take the node in small steps.
    claims = {pod.key: [asked_claim(pod, footprint(pod, "cpu"))] for pod in asking} | _claims_by_pod(managed)
    left, answers = dict(room), []
    pool = room["cpu"] + sum(claim.current for own in claims.values() for claim in own)
    for pod in asking:
        sizes, refusal = _examine(pod, constraints(pod.key.namespace))
        if sizes and not refusal:
            needs = {resource: max(growth(pod, sizes, resource), 0) for resource in RESOURCES}
            claim = asked_claim(pod, sum(each.current for each in claims[pod.key]), needs["cpu"])
            others = [other for key, own in claims.items() if key != pod.key for other in own]
            fits = {
                "cpu": not needs["cpu"] or _is_served(claim, others, pool, policy),
                "memory": needs["memory"] <= max(left["memory"], 0),
            }
            if short := [name for name in RESOURCES if not fits[name]]:
                refusal = f"its node has too little free {' and '.join(short)}"
            else:
                left = {resource: left[resource] - needs[resource] for resource in RESOURCES}
                claims[pod.key] = [asked_claim(pod, claim.wanted)]
        if sizes or refusal:
            answers.append(Request(*pod.key, pod.metadata.uid, sizes, refusal))
    return tuple(answers), left


def _claims_by_pod(managed: Sequence[Claimant]) -> dict[Key, list[Claim]]:
    claims = defaultdict(list)
    for each in managed:
        claims[each.pod.key].append(each.claim)
    return dict(claims)


def _is_served(claim: Claim, others: Sequence[Claim], pool: int, policy: Policy) -> bool:
    """The floors that its own tenant's pods have reached come before it."""
    firm = (
        other._replace(least=max(other.least, min(other.floor, other.current)))
        if other.tenant == claim.tenant
        else other
        for other in others
    )
    return solve([claim, *firm], max(pool, 0), policy)[0] == claim.wanted


def _examine(pod: Pod, rules: NamespaceRules) -> tuple[dict[str, Size], str]:
    try:
        asked, sizes = size_requests.asked(pod), size_requests.unmet(pod)
    except size_requests.MalformedError as error:
        return {}, str(error)
    if not sizes:
        return sizes, size_requests.objection(pod, asked)
    refusal = size_requests.objection_to_any(pod, asked) or _above_ceiling(pod, sizes, rules.namespace)
    return sizes, refusal or objection_to(pod, sizes, rules.ranges, rules.quotas)


def _above_ceiling(pod: Pod, sizes: Mapping[str, Size], namespace: Object | None) -> str:
    for container in (each for each in pod.all_containers if each.name in sizes):
        for resource in RESOURCES:
            present = container.resources.amount(resource).request
            ceiling = ceiling_of(namespace, resource, present)
            if sizes[container.name][resource].request > max(ceiling.most, present):
                return ceiling.cause
    return ""
