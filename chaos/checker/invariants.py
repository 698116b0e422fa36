"""What no write of trimtab may do, whatever has failed. Each is judged against the cluster just before it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from chaos.checker.audit import Json, Record
from chaos.checker.matches import Matches
from chaos.checker.world import (
    AGREEMENTS,
    AUTOSCALERS,
    World,
    cpu,
    cpu_bounds,
    cpu_figures,
    footprint,
    holder,
    labels,
    millicores,
    replicas,
)

_ON_ITS_WAY = 4  # seconds that a write may take from its last check to the API server
_CACHE_TRUSTED = 30 + _ON_ITS_WAY
_GRANT_TRUSTED = 3 + _ON_ITS_WAY  # three periods of 1 s


@dataclass
class Verdict:
    violations: list[tuple[str, str]] = field(default_factory=list)  # the invariant, and the evidence
    judged: Counter[str] = field(default_factory=Counter)


def judge(records: Sequence[Record], diary: Sequence[Json]) -> Verdict:
    judge_ = _Judge(diary)
    for record in records:
        judge_.hear(record)
    for told in diary:
        if "request" in told and (told["request"], told["server"]) not in judge_.allocations:
            evidence = f"{told['request']} was told of {told['server']}, which it never had"
            judge_.verdict.violations.append(("allocation", evidence))
    judge_.verdict.violations += [("match", what) for what in judge_.matches.evicted()]
    return judge_.verdict


class _Judge:
    def __init__(self, diary: Sequence[Json]) -> None:
        self.verdict, self.allocations = Verdict(), set[tuple[str, str | None]]()
        self._world, self._diary = World(), diary
        self.matches = Matches(self._world, diary, self.verdict.judged)
        self._known_from: dict[str, float] = {}  # by a pod's uid: when the resizer must have heard of it

    def hear(self, record: Record) -> None:
        before = self._world.target_of(record)
        if record.by_trimtab and before:
            checks = {
                "pool": self._pool,
                "bounds": self._bounds,
                "stale data": self._stale_data,
                "allocation": self._allocation,
            }
            for invariant, check in checks.items():
                self.verdict.violations += [(invariant, f"{what} ({record})") for what in check(record, before)]
        self.verdict.violations += [("match", f"{what} ({record})") for what in self.matches.hear(record, before)]
        self._world.apply(record)

        result = record.result
        if result.get("kind") == "GameServer":
            self.allocations.add((labels(result).get("trimtab.io/allocation-id", ""), result["metadata"]["name"]))
        elif result.get("kind") == "Pod" and "nodeName" in result["spec"]:
            self._known_from.setdefault(result["metadata"]["uid"], record.time + _CACHE_TRUSTED)
            if record.resource == "pods/resize":
                self._known_from[result["metadata"]["uid"]] = record.time + _CACHE_TRUSTED * record.late

    def _pool(self, record: Record, before: Json) -> Iterator[str]:
        """The scheduler, and a replica that froze as it wrote, can take room unseen. Those the kubelet stops."""
        if record.resource != "pods/resize" or footprint(record.result) <= footprint(before) or record.late:
            return
        self.verdict.judged["increases"] += 1
        neighbours, pool = self._node_of(before)
        known = [pod for pod in neighbours if self._known_from[pod["metadata"]["uid"]] <= record.time]
        if (taken := footprint(record.result) + sum(map(footprint, known))) > pool:
            yield f"{before['spec']['nodeName']} has {pool}m, and its pods now take {taken}m"

    def _bounds(self, record: Record, before: Json) -> Iterator[str]:
        specs = self._world.last_spec
        if record.resource == "pods/resize" and (agreement := specs.get((AGREEMENTS, labels(before).get("app", "")))):
            what, value, (least, most) = "sizes", cpu(record.result), cpu_bounds(agreement)
        elif record.resource.endswith("/scale"):
            owner = specs.get((AGREEMENTS, record.name)) or specs[AUTOSCALERS, record.name]
            what, value, least, most = "counts", replicas(record.result), owner["minReplicas"], owner["maxReplicas"]
        elif record.resource == "gameserversets" and replicas(record.result) != replicas(before):
            what, value, least, most = (
                "counts",
                replicas(record.result),
                0,
                before["spec"]["autoscaling"]["maxReplicas"],
            )
        else:
            return
        self.verdict.judged[what] += 1
        if not least <= value <= most:
            yield f"{value} is not between {least} and {most}"

    def _stale_data(self, record: Record, before: Json) -> Iterator[str]:
        shrinks = record.resource == "pods/resize" and cpu(record.result) < min(cpu_figures(before))
        scales_in = record.resource.endswith("/scale") and replicas(record.result) < replicas(before)
        if not (shrinks or scales_in or record.verb == "delete"):
            return
        self.verdict.judged["decreases and deletions"] += 1
        fence = record.request.get("preconditions") or record.request.get("metadata", {})
        if not (fence.get("uid") and fence.get("resourceVersion")):
            yield "it does not name the version that it was planned from"
        if record.late:
            return
        if self._during(record, "stale cache", _CACHE_TRUSTED):
            yield f"the cache had been stale for over {_CACHE_TRUSTED} s"
        if shrinks and (AGREEMENTS, labels(before).get("app", "")) in self._world.last_spec:
            neighbours, pool = self._node_of(before)
            overfull = sum(map(footprint, (before, *neighbours))) > pool
            if self._during(record, "bad metrics", _GRANT_TRUSTED) and not overfull:
                yield f"there had been no valid sample for over {_GRANT_TRUSTED} s"

    def _allocation(self, record: Record, before: Json) -> Iterator[str]:
        is_edit = record.resource == "gameservers" and record.verb == "patch"
        if is_edit and (has := holder(record.result)) and not holder(before):
            self.verdict.judged["allocations"] += 1
            if others := [game for game in self._world.all("gameservers") if holder(game) == has]:
                yield f"{has} already had {others[0]['metadata']['name']}"

    def _node_of(self, pod: Json) -> tuple[list[Json], int]:
        """The pod's neighbours, and their node's CPU."""
        name = pod["spec"]["nodeName"]
        node = self._world.named("nodes", name)
        assert node is not None
        neighbours = [each for each in self._world.all("pods") if each["spec"].get("nodeName") == name]
        return [each for each in neighbours if each is not pod], millicores(node["status"]["allocatable"]["cpu"])

    def _during(self, record: Record, fault: str, after: float) -> bool:
        struck = (each for each in self._diary if each.get("fault") == fault)
        return any(each["time"] + after < record.time < each["time"] + each["seconds"] for each in struck)
