"""The writes that the API server accepted, in the order in which etcd stored them."""

import json
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Record:
    time: float  # when the request came in
    ended: float  # when it was answered
    version: float
    verb: str
    resource: str  # with its subresource
    name: str
    by_trimtab: bool
    agent: str  # the replica, and "late" if it froze as it sent this
    request: Any
    result: Json

    @property
    def late(self) -> bool:
        return self.agent.endswith(" late")

    def __str__(self) -> str:
        return f"{self.agent}: {self.verb} {self.resource} {self.name}, at {self.time:.2f} and version {self.version}"


class AuditLog:
    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self._records: list[Record] = []
        self._newest: list[tuple[float, float]] = [(0, 0)]  # when a request ended, and the highest version until then

    def read(self) -> list[Record]:
        """All so far."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                event = json.loads(line)
                if event["responseStatus"]["code"] < 300 and "dryRun" not in event["requestURI"]:
                    self._records.append(self._record(event))
        return sorted(self._records, key=lambda record: record.version)

    def _record(self, event: Json) -> Record:
        began, ended = (_seconds(event[key]) for key in ("requestReceivedTimestamp", "stageTimestamp"))
        about, request, result = event["objectRef"], event.get("requestObject", {}), event.get("responseObject", {})
        version = float(result.get("metadata", {}).get("resourceVersion", 0))
        self._newest.append((max(ended, self._newest[-1][0]), max(version, self._newest[-1][1])))
        if not version:  # most deletions are answered without one, and go in the earliest place that they can have had
            known = self._newest[bisect_left(self._newest, (began, 0)) - 1][1]
            version = max(known, float(request.get("preconditions", {}).get("resourceVersion", 0))) + 0.5
        resource = "/".join(filter(None, (about["resource"], about.get("subresource"))))
        ours = event["user"]["username"].startswith("system:serviceaccount:trimtab:")
        agent = event.get("userAgent", "")
        name = about.get("name", "")
        return Record(began, ended, version, event["verb"], resource, name, ours, agent, request, result)


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
