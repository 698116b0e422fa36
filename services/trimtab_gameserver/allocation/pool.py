"""The servers on offer, kept in the order of preference so that a pick costs little in a fleet of any size.

A server is offered as it will be once this replica's picks in flight are written. So concurrent requests take different
idle servers, and fill one running server exactly as they would one after another.
"""

from bisect import insort
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from trimtab.api.core import Node
from trimtab.api.game import keys
from trimtab.api.game.ids import Ids, split_name
from trimtab.api.game.match import in_match
from trimtab.api.game.server import GameServer
from trimtab.api.game.server_set import SetSummary
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.messages.allocation import AllocationRequest, ServerSelector, ServerState
from trimtab_gameserver.allocation.candidates import Pick, grant_each, offered_as, suits
from trimtab_gameserver.allocation.nodes import Fitness, fitness
from trimtab_gameserver.allocation.places import rank_by

_Test = Callable[[Key], bool]
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)  # for grants that are only foreseen


class _Shelf(NamedTuple):
    """Servers that differ in nothing but their ids and their places, as far as preference goes."""

    set_name: str
    node: str
    revision: str
    fitness: Fitness


class _Entry(NamedTuple):
    game: GameServer
    pod: Pod
    shelf: _Shelf
    id: int
    foreseen: GameServer  # after the picks in flight
    offered_as: ServerState | None


class Pool:
    def __init__(self, owner_of: Callable[[Key], SetSummary | None]) -> None:
        """`owner_of` gives None for a set whose servers must not be handed out."""
        self._owner_of = owner_of
        self._entries: dict[Key, _Entry] = {}
        self._shelves: dict[tuple[str, ServerState], dict[_Shelf, list[int]]] = {}  # by namespace and state
        self._picks: dict[Key, list[Pick]] = {}
        self._load: Counter[str] = Counter()  # matches on each node

    def note(self, key: Key, game: GameServer | None, pod: Pod | None, node: Node | None) -> None:
        self._remove(key)
        if game and pod and pod.spec.node_name and (name := split_name(key.name)):
            shelf = _Shelf(name[0], pod.spec.node_name, pod.metadata.labels.get(keys.REVISION, ""), fitness(node, pod))
            self._add(_Entry(game, pod, shelf, name[1], game, None), self._picks.get(key, ()))

    def pick(self, request: AllocationRequest, prefer: _Test | None = None) -> Pick | None:
        """The best candidate. It counts as granted until `put_back`."""
        tests: list[_Test] = [prefer, _any] if prefer else [_any]
        for selector, shelves in self._in_order(request):
            for wanted in tests:
                if key := self._best(request, selector, shelves, wanted):
                    return self.reserve(Pick(request, selector, key))
        return None

    def reserve(self, pick: Pick) -> Pick:
        self._picks.setdefault(pick.key, []).append(pick)
        if entry := self._remove(pick.key):
            self._add(entry, [pick])
        return pick

    def put_back(self, key: Key, picks: Sequence[Pick]) -> None:
        if left := [each for each in self._picks.pop(key) if each not in picks]:
            self._picks[key] = left
        if entry := self._remove(key):
            self._add(entry._replace(foreseen=entry.game), left)

    def may_serve(self, request: AllocationRequest) -> bool:
        """Whether a server that others are trying for would be a candidate if they failed."""
        contested = (key for key in self._picks if key.namespace == request.namespace)
        return any(self.selector_for(request, key) for key in contested)

    def selector_for(self, request: AllocationRequest, key: Key) -> ServerSelector | None:
        """The first by which the request could have this server as it is stored."""
        if found := self.stored(key):
            for selector in _selectors_of(request):
                in_set = selector.game_server_set in ("", self._entries[key].shelf.set_name)
                if in_set and offered_as(*found) == selector.game_server_state and suits(request, selector, found[0]):
                    return selector
        return None

    def stored(self, key: Key) -> tuple[GameServer, Pod] | None:
        """The server without the picks in flight. None if its node or its set rules it out."""
        entry = self._entries.get(key)
        if entry is None or entry.shelf.fitness is Fitness.UNFIT:
            return None
        return (entry.game, entry.pod) if entry.id in self._managed(key.namespace, entry.shelf.set_name) else None

    def _add(self, entry: _Entry, picks: Sequence[Pick]) -> None:
        foreseen, _ = grant_each(picks, entry.foreseen, entry.pod, _ANY_TIME)
        state = None if entry.shelf.fitness is Fitness.UNFIT else offered_as(foreseen, entry.pod)
        key = foreseen.key
        self._entries[key] = entry._replace(foreseen=foreseen, offered_as=state)
        if in_match(foreseen, entry.pod):
            self._load[entry.shelf.node] += 1
        if state:
            insort(self._shelves.setdefault((key.namespace, state), {}).setdefault(entry.shelf, []), entry.id)

    def _remove(self, key: Key) -> _Entry | None:
        """Leaves no empty container behind, since nodes, revisions and namespaces come and go."""
        if (entry := self._entries.pop(key, None)) is None:
            return None
        if in_match(entry.foreseen, entry.pod):
            self._load[entry.shelf.node] -= 1
            if not self._load[entry.shelf.node]:
                del self._load[entry.shelf.node]
        if entry.offered_as:
            shelves = self._shelves[key.namespace, entry.offered_as]
            shelves[entry.shelf].remove(entry.id)
            if not shelves[entry.shelf]:
                del shelves[entry.shelf]
            if not shelves:
                del self._shelves[key.namespace, entry.offered_as]
        return entry

    def _in_order(self, request: AllocationRequest) -> Iterator[tuple[ServerSelector, list[_Shelf]]]:
        """By selector. But a match that is kept full never ends, so one on a node that is being emptied comes last."""
        last = []
        for selector in _selectors_of(request):
            seeks_someone = any(each.contains_value for each in selector.lists.values())
            fills_any = selector.game_server_state == "Allocated" and not seeks_someone
            for shelves in self._tiers(request, selector):
                if fills_any and shelves[0].fitness is Fitness.EMPTYING:
                    last.append((selector, shelves))
                else:
                    yield selector, shelves
        yield from last

    def _tiers(self, request: AllocationRequest, selector: ServerSelector) -> list[list[_Shelf]]:
        """By the node's fitness, and then the update revision before the others."""
        shelves = self._shelves.get((request.namespace, selector.game_server_state), {})
        names = [selector.game_server_set] if selector.game_server_set else {shelf.set_name for shelf in shelves}
        owners = {name: self._owner_of(Key(request.namespace, name)) for name in names}
        tiers: dict[tuple[Fitness, bool], list[_Shelf]] = {}
        for shelf in shelves:
            if owner := owners.get(shelf.set_name):
                tiers.setdefault((shelf.fitness, shelf.revision != owner.status.update_revision), []).append(shelf)
        return [tiers[rank] for rank in sorted(tiers)]

    def _best(
        self, request: AllocationRequest, selector: ServerSelector, shelves: Sequence[_Shelf], wanted: _Test
    ) -> Key | None:
        """By the request's priorities, then the node's load, then the lowest id."""
        sign = -1 if request.scheduling == "Packed" else 1
        ids_on = self._shelves[request.namespace, selector.game_server_state]
        managed = {name: self._managed(request.namespace, name) for name in {shelf.set_name for shelf in shelves}}

        def load(shelf: _Shelf) -> int:
            return sign * self._load[shelf.node]

        def entries(shelf: _Shelf) -> Iterator[_Entry]:
            return (self._entries[Key(request.namespace, f"{shelf.set_name}-{id_}")] for id_ in ids_on[shelf])

        def is_eligible(entry: _Entry) -> bool:
            is_wanted = wanted(entry.game.key) and entry.id in managed[entry.shelf.set_name]
            return is_wanted and suits(request, selector, entry.foreseen)

        def rank(entry: _Entry) -> tuple[list[float], int, int, str]:
            return rank_by(request.priorities, entry.foreseen.spec), load(entry.shelf), entry.id, entry.shelf.set_name

        if request.priorities:  # they cut across the shelves
            ranked = sorted((entry for shelf in shelves for entry in entries(shelf)), key=rank)
            return next((entry.game.key for entry in ranked if is_eligible(entry)), None)
        for _, equals in groupby(sorted(shelves, key=load), key=load):
            firsts = (next(filter(is_eligible, entries(shelf)), None) for shelf in equals)
            if best := min(filter(None, firsts), key=rank, default=None):
                return best.game.key
        return None

    def _managed(self, namespace: str, set_name: str) -> Ids:
        owner = self._owner_of(Key(namespace, set_name))
        return _ids(owner.metadata.annotations.get(keys.MANAGED_IDS, "") if owner else "")


def _selectors_of(request: AllocationRequest) -> Sequence[ServerSelector]:
    return request.selectors or (ServerSelector(),)


def _any(_: Key) -> bool:
    return True


@lru_cache(maxsize=256)
def _ids(text: str) -> Ids:
    try:
        return Ids.parse(text)
    except ValueError:
        return Ids()
