"""No match is ended or shared by trimtab.

A match belongs to a pod. It begins with the write that allocates the pod's GameServer, and lasts until a user ends it,
deletes the pod or the fleet, or the game is restarted. What trimtab writes of it meanwhile is not taken at its word.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chaos.checker.audit import Json, Record
from chaos.checker.world import ENDINGS, World, holder, image, labels, restarts


@dataclass
class _Match:
    request: str
    server: str
    fleet: str  # its uid
    began: float
    ended: float = math.inf


class Matches:
    def __init__(self, world: World, diary: Sequence[Json], judged: Counter[str]) -> None:
        self._world, self._diary, self._judged = world, diary, judged
        self._running: dict[str, _Match] = {}  # by server
        self._all: list[_Match] = []
        self._evictions: list[Record] = []

    def hear(self, record: Record, before: Json | None) -> Iterator[str]:
        """Before the world has taken the write in."""
        if record.resource == "pods/eviction":
            self._evictions.append(record)
        elif record.resource == "gameserversets" and record.verb == "delete" and before:
            for match in [each for each in self._running.values() if each.fleet == before["metadata"]["uid"]]:
                self._end(match, record)
        elif record.resource.partition("/")[0] in ("pods", "gameservers"):
            if running := self._running.get(record.name):
                yield from self._during(running, record, before)
            if record.resource == "gameservers" and record.verb == "patch" and record.name not in self._running:
                self._begin(record, before)

    def evicted(self) -> Iterator[str]:
        """An eviction's reply has no version, so it is judged by time: after the match's reply, and before its end."""
        for match in self._all:
            told = self._told_of(match)
            for eviction in self._evictions:
                is_during = match.began <= told < eviction.time and eviction.ended < match.ended
                if eviction.name == match.server and is_during:
                    yield f"it was evicted during {match.request} ({eviction})"

    def _during(self, match: _Match, record: Record, before: Json | None) -> Iterator[str]:
        if not record.by_trimtab:
            if _ends(record, before):
                self._end(match, record)
        elif harm := _harm(record, before, match):
            self._end(match, record)
            if not (_lets_go(record) and record.time < self._told_of(match)):
                yield f"{harm} during {match.request}"
        elif _sets(record, "Maintaining"):
            self._judged["flaps in matches"] += 1

    def _told_of(self, match: _Match) -> float:
        replies = (each for each in self._diary if each.get("request") == match.request)
        return min((each["time"] for each in replies if each["server"] == match.server), default=math.inf)

    def _begin(self, record: Record, before: Json | None) -> None:
        request, pod = holder(record.result), self._world.named("pods", record.name)
        if not request or request == holder(before) or pod is None or "deletionTimestamp" in pod["metadata"]:
            return
        about = pod["metadata"]
        fleets = {each["metadata"]["uid"] for each in self._world.all("gameserversets")}
        fleet = next((owner["uid"] for owner in about.get("ownerReferences", ()) if owner["uid"] in fleets), "")
        if fleet and record.result["metadata"].get("annotations", {}).get("trimtab.io/pod-uid") == about["uid"]:
            self._running[record.name] = _Match(request, record.name, fleet, record.time)
            self._all.append(self._running[record.name])
            self._judged["matches"] += 1

    def _end(self, match: _Match, record: Record) -> None:
        match.ended = record.time
        del self._running[match.server]


def _sets(record: Record, *ops_states: str) -> bool:
    is_edit = record.resource == "gameservers" and record.verb == "patch"
    return is_edit and record.request.get("spec", {}).get("opsState") in ops_states


def _lets_go(record: Record) -> bool:
    """An allocator that finds the pod gone before it has replied takes another server."""
    is_edit = record.resource == "gameservers" and record.verb == "patch"
    return is_edit and labels(record.result).get("trimtab.io/allocation-id") == ""


def _ends(record: Record, before: Json | None) -> bool:
    if record.resource == "pods/status" and before:
        return restarts(record.result) > restarts(before) or record.result["status"].get("phase") == "Failed"
    return (record.resource, record.verb) == ("pods", "delete") or _sets(record, *ENDINGS)


def _harm(record: Record, before: Json | None, match: _Match) -> str:
    if record.verb == "delete":
        return f"its {record.resource.removesuffix('s')} was deleted"
    if record.resource == "pods" and before and image(record.result) != image(before):
        return "it was updated"
    if record.resource == "gameservers" and (has := holder(record.result)) != match.request:
        return f"it went to {has}" if has else "it was released"
    return ""
