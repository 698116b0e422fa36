"""Fits one node's proposals into the room that the node has.

A grant is a container's share once every decrease is through. The resizer applies an increase only when the kubelet
has confirmed its room.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from trimtab.api import size_requests
from trimtab.api.core import Node
from trimtab.api.meta import Key
from trimtab.api.obstacles import obstacle_to
from trimtab.api.pod import Pod
from trimtab.api.size import UNBOUNDED, Amount, Resource, Size
from trimtab.capacity.accounting import deferred, free_room
from trimtab.capacity.solver import Claim, Policy, solve
from trimtab.messages.nodescales import Binding, Entry, NodeScales, Pool, Request
from trimtab_contention.claims import Claimant, claimants_in
from trimtab_contention.requests import Constraints, answer_requests, unconstrained, yielding

_CHURN = 0.05  # shares of a full node that moved less than this are not worth the writes
_BY_NAME = attrgetter("namespace", "pod", "container")


def grant(
    proposal: NodeScales, node: Node, pods: Sequence[Pod], policy: Policy, constraints: Constraints = unconstrained
) -> NodeScales:
    by_key, fixed, managed = {pod.key: pod for pod in pods}, [], []
    for _, entry in sorted({_BY_NAME(entry): entry for entry in proposal.entries}.items()):
        if (pod := by_key.get(entry.key)) is None or not entry.describes(pod):
            continue
        if obstacle_to(pod, entry.container):  # it is only advised, and keeps exactly what it has
            fixed.append(replace(entry, granted=entry.capped, room=entry.most or 0))
        else:
            managed.append(yielding(entry, pod))
    if (room := free_room(node, pods))["cpu"] < 0:  # no tenant's share would be won by breaking a minimum
        managed = [replace(entry, least=entry.floor) for entry in managed]

    # A preview shows what would happen if it were live, and takes nothing from those that are.
    live = _claimants([entry for entry in managed if not entry.preview], by_key)
    requests: tuple[Request, ...] = ()
    if any(map(size_requests.asks, pods)):
        requests, room = answer_requests(pods, room, live, policy, constraints)
    granted, pool = _share(live, pods, room, policy)
    if len(live) < len(managed):
        imagined, _ = _share(_claimants(managed, by_key), pods, room, policy)
        granted += [entry for entry in imagined if entry.preview]
    return replace(proposal, entries=tuple(sorted(granted + fixed, key=_BY_NAME)), pool=pool, requests=requests)


def _claimants(entries: Sequence[Entry], pods: Mapping[Key, Pod]) -> list[Claimant]:
    """`entries` are sorted by pod."""
    return [each for key, own in groupby(entries, attrgetter("key")) for each in claimants_in(pods[key], list(own))]


def _share(
    managed: Sequence[Claimant], pods: Sequence[Pod], room: dict[Resource, int], policy: Policy
) -> tuple[list[Entry], Pool]:
    claims = [each.claim for each in managed]
    cpu, memory = room["cpu"] + sum(each.holds for each in managed), room["memory"]
    wanted = sum(claim.wanted for claim in claims)
    ours = {each.entry.uid for each in managed}
    shares = _shares(claims, cpu, sum(deferred(pod, "cpu") for pod in pods if pod.metadata.uid not in ours), policy)

    granted = []
    for (entry, *_), share in zip(managed, shares, strict=True):
        request = min(share, entry.capped.cpu.request)
        # Memory is never taken from anyone, so it grows only into what is free.
        held, asked = entry.applied.memory, entry.capped.memory
        growth = max(asked.request - max(held.request, entry.requested.memory.request), 0)
        fits = growth <= max(memory, 0)
        memory -= growth * fits
        granted.append(_granted(entry, entry.cpu_at(request), asked if fits else held))
    # The pods of one SLA grow together, so they share what is free.
    free, together = max(cpu - sum(shares), 0), Counter((entry.namespace, entry.sla) for entry in granted)
    for index, (entry, share) in enumerate(zip(granted, shares, strict=True)):
        reach = share + free // together[entry.namespace, entry.sla]
        granted[index] = replace(entry, room=min(reach, entry.most or reach))
    return granted, Pool(min(max(cpu, 0), UNBOUNDED), min(wanted, UNBOUNDED), _problem(claims, cpu))


def _shares(claims: Sequence[Claim], pool: int, promised: int, policy: Policy) -> list[int]:
    """`promised` is what other pods' deferred resizes take from the pool. It blocks growth, but takes nothing away."""
    if promised and pool < sum(claim.current for claim in claims):
        claims, pool = [_without_growth(claim) for claim in claims], pool + promised
    floors = Counter[str]()
    for claim in claims:
        floors[claim.tenant] += claim.floor
    # Minimums that even the whole node could not meet are a mistake, for which nobody else should pay.
    claims = [_without_growth(c) if floors[c.tenant] > pool and c.floor > c.current else c for c in claims]
    shares = solve(claims, max(pool, 0), policy)
    contended = sum(claim.wanted for claim in claims) > pool
    return [claim.current for claim in claims] if contended and _close_enough(claims, shares, pool) else shares


def _without_growth(claim: Claim) -> Claim:
    wanted, floor, least = (min(each, claim.current) for each in (claim.wanted, claim.floor, claim.least))
    return claim._replace(wanted=wanted, floor=floor, least=least)


def _close_enough(claims: Sequence[Claim], shares: Sequence[int], pool: int) -> bool:
    """A pod that is due all it wants, or its template's request, gets that exactly."""
    return sum(claim.current for claim in claims) <= pool and all(
        min(share, claim.wanted if share == claim.wanted else max(claim.floor, claim.template))
        <= claim.current
        <= claim.wanted
        and abs(share - claim.current) <= _CHURN * claim.current
        for claim, share in zip(claims, shares, strict=True)
    )


def _granted(entry: Entry, cpu: Amount, memory: Amount) -> Entry:
    shortfall = entry.capped.cpu.request - cpu.request
    return replace(
        entry,
        granted=Size(cpu, memory),
        shortfall=shortfall,
        binding=Binding.NODE_FULL if shortfall and not entry.is_blocked else entry.binding,
        memory_note=entry.memory_note if memory == entry.capped.memory else "its node has too little free memory",
    )


def _problem(claims: Sequence[Claim], pool: int) -> str:
    if pool < 0:
        return f"its other pods request {-pool}m more CPU than it has"
    if (floors := sum(claim.floor for claim in claims)) > pool:
        return f"its pods' minimums add up to {floors}m of CPU, and it has {pool}m for them"
    return ""
