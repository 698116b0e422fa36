"""Shares a node's pool among the pods that want more than it holds. All arithmetic is in integers."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple


class Claim(NamedTuple):
    wanted: int
    floor: int  # never above `wanted`
    current: int
    priority: int = 0


Policy = Literal["proportional", "priority"]


def solve(claims: Sequence[Claim], pool: int, policy: Policy = "proportional") -> list[int]:
    """A grant for each claim. Ties go to the earlier claim, so callers sort by namespace and name."""
    if not claims:
        return []
    wanted, floors, _, _ = zip(*claims, strict=True)
    if sum(wanted) <= pool:
        return list(wanted)
    if sum(floors) > pool:
        return [min(claim.current, claim.floor) for claim in claims]
    return _POLICIES[policy](claims, pool)


def _proportional(claims: Sequence[Claim], pool: int) -> list[int]:
    """In proportion to what each wants, with no one under their floor."""
    grants = [claim.floor for claim in claims]
    free = [(index, wanted, floor) for index, (wanted, floor, _, _) in enumerate(claims) if wanted]
    while True:
        total = sum([wanted for _, wanted, _ in free])
        below = [floor for _, wanted, floor in free if wanted * pool < floor * total]
        if not below:
            break
        free = [(index, wanted, floor) for index, wanted, floor in free if wanted * pool >= floor * total]
        pool -= sum(below)

    remainders, left = [], pool
    for index, wanted, _ in free:
        share, remainder = divmod(wanted * pool, total)
        grants[index] = share
        left -= share
        remainders.append((-remainder, index))
    for _, index in sorted(remainders)[:left]:
        grants[index] += 1
    return grants


def _by_priority(claims: Sequence[Claim], pool: int) -> list[int]:
    """Everyone keeps their floor. The rest goes to the highest priority first, in proportion among equals."""
    grants = [claim.floor for claim in claims]
    spare = pool - sum(grants)
    for priority in sorted({claim.priority for claim in claims}, reverse=True):
        tier = [index for index, claim in enumerate(claims) if claim.priority == priority]
        spare += sum(grants[index] for index in tier)
        for index, grant in zip(tier, solve([claims[index] for index in tier], spare), strict=True):
            grants[index] = grant
            spare -= grant
    return grants


_POLICIES: dict[Policy, Callable[[Sequence[Claim], int], list[int]]] = {
    "proportional": _proportional,
    "priority": _by_priority,
}
