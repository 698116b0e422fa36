"""The cluster's objects, rebuilt from the writes, and the few things that are read off them."""

from collections import defaultdict
from collections.abc import Iterator

from chaos.checker.audit import Json, Record

AGREEMENTS = "servicelevelagreements"
AUTOSCALERS = "intelligenthorizontalpodautoscalers"
ENDINGS = ("None", "WaitToBeDeleted", "Kill")  # the opsStates that end a match


class World:
    def __init__(self) -> None:
        self._objects = defaultdict[str, dict[str, Json]](dict)  # by resource and uid
        self._gone: set[str] = set()
        self.last_spec: dict[tuple[str, str], Json] = {}  # by resource and name; it outlasts a deletion

    def all(self, resource: str) -> list[Json]:
        return list(self._objects[resource].values())

    def named(self, resource: str, name: str) -> Json | None:
        return next((each for each in reversed(self.all(resource)) if each["metadata"]["name"] == name), None)

    def pods(self, label: str, value: str) -> list[Json]:
        return [pod for pod in self.live_pods() if labels(pod).get(label) == value]

    def live_pods(self) -> list[Json]:
        """A kubelet refuses a pod that was bound just as a resize took its room. That one fails, and is replaced.

        Those of a deleted owner are left out too: the garbage collector can leave them for minutes after an outage.
        """
        pods = (pod for pod in self.all("pods") if pod.get("status", {}).get("phase") != "Failed")
        return [pod for pod in pods if not self._is_orphan(pod)]

    def _is_orphan(self, item: Json) -> bool:
        """Whether its owner has been deleted, or the owner of its ReplicaSet."""
        owners = [owner["uid"] for owner in item["metadata"].get("ownerReferences", ())[:1]]
        replica_sets = self._objects["replicasets"]
        return any(uid in self._gone or (uid in replica_sets and self._is_orphan(replica_sets[uid])) for uid in owners)

    def target_of(self, record: Record) -> Json | None:
        """The object as it is before the write."""
        return self._objects[record.resource.partition("/")[0]].get(_uid(record))

    def apply(self, record: Record) -> None:
        resource, uid, result = record.resource.partition("/")[0], _uid(record), record.result
        objects, about = self._objects[resource], result.get("metadata", {})
        lingers = about.get("finalizers") or about.get("deletionGracePeriodSeconds")
        if (record.verb == "delete" or "deletionTimestamp" in about) and not lingers:
            self._gone.add(uid)
            objects.pop(uid, None)
        elif result.get("kind") == "Scale" and uid in objects:
            objects[uid] = objects[uid] | {"spec": objects[uid]["spec"] | {"replicas": replicas(result)}}
        elif uid and uid not in self._gone and result["kind"] != "Scale":
            objects[uid] = result
            self.last_spec[resource, about["name"]] = result.get("spec", {})


def _uid(record: Record) -> str:
    return str(record.result.get("metadata", {}).get("uid") or record.result.get("details", {}).get("uid", ""))


def labels(item: Json) -> dict[str, str]:
    return dict(item["metadata"].get("labels", {}))


def replicas(item: Json) -> int:
    return int(item["spec"].get("replicas", 0))


def millicores(text: str) -> int:
    return int(text[:-1]) if text.endswith("m") else round(float(text) * 1000)


def cpu_bounds(agreement_spec: Json) -> tuple[int, int]:
    return millicores(agreement_spec["minResources"]["cpu"]), millicores(agreement_spec["maxResources"]["cpu"])


def cpu_figures(pod: Json) -> Iterator[int]:
    """The request of its one container: as asked for, then as its kubelet reports it."""
    for container in (*pod["spec"]["containers"], *pod.get("status", {}).get("containerStatuses", ())):
        if "resources" in container:
            yield millicores(container["resources"]["requests"]["cpu"])


def cpu(pod: Json) -> int:
    return next(cpu_figures(pod))


def footprint(pod: Json) -> int:
    return 0 if pod.get("status", {}).get("phase") == "Failed" else max(cpu_figures(pod))


def image(item: Json) -> str:
    return str(item["spec"]["containers"][0]["image"])


def restarts(pod: Json) -> int:
    return sum(each.get("restartCount", 0) for each in pod.get("status", {}).get("containerStatuses", ()))


def holder(game: Json | None) -> str:
    """The request that a GameServer is allocated to, if any."""
    allocated = game is not None and game["spec"].get("opsState") not in ENDINGS
    return labels(game).get("trimtab.io/allocation-id", "") if game and allocated else ""
