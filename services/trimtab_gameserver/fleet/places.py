"""The places in one counter or list, summed over a set."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from trimtab.api.game import keys
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.game.server import ALLOCATED, IDLE, GameServer, GameServerSpec
from trimtab.api.game.server_set import SetSpec, SummarySpec
from trimtab.errors import InputError
from trimtab_gameserver.server.capacity import seed_mark

Family = Literal["counters", "lists"]


@dataclass(frozen=True)
class Places:
    free: int  # on idle servers, and in matches that can be joined
    taken: int  # in those matches
    of_new: int  # the free places that a new server brings
    of_idle: int  # the most that go with an idle server

    @classmethod
    def of(
        cls, spec: SetSpec | SummarySpec, family: Family, name: str, servers: Iterable[tuple[str, GameServer | None]]
    ) -> "Places":
        """`servers` gives each opsState and GameServer. One that is yet to get the set's counters counts as new."""
        new, mark = fresh(spec, family, name, name), seed_mark(spec)
        idle, playing = [], []
        for ops_state, game in servers:
            found = _named(game.spec, family, name) if game else None
            if ops_state == IDLE:
                idle.append(found if game and game.metadata.annotations.get(keys.SEEDED) == mark else new)
            elif ops_state == ALLOCATED and found:
                playing.append(found)
        of_idle = [each.available for each in idle if each]
        free = sum(of_idle) + sum(each.available for each in playing)
        return cls(free, sum(each.count for each in playing), new.available, max([1, *of_idle]))


def fresh(spec: SetSpec | SummarySpec, family: Family, name: str, place: str) -> Counter | ValueList:
    """What a new server has. Raises InputError unless more servers would mean more free places."""
    if (found := _named(spec, family, name)) is None:
        raise InputError(place, f"the set's spec.{family} has no {name[:80]!r}")
    if not found.available:
        raise InputError(place, f"a new server has no free place in {name[:80]!r}", "raise its capacity")
    return found


def _named(spec: SetSpec | SummarySpec | GameServerSpec, family: Family, name: str) -> Counter | ValueList | None:
    return spec.counters.get(name) if family == "counters" else spec.lists.get(name)
