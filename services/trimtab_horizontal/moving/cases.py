"""How long each container has been starved. Losing this only starts the waits again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from trimtab.api.meta import Condition, Key
from trimtab.api.pod import ContainerId
from trimtab_horizontal.moving.plan import Candidate

_RELIEVED_AFTER = 3  # periods; a pod shows no shortfall while it is being resized


@dataclass
class Case:
    sla: Key
    seen: datetime  # when it last was starved
    due: datetime  # when to try to move it
    hold: Condition | None = None  # why it stayed the last time


def cases_after(
    cases: Mapping[ContainerId, Case], starved: Iterable[Candidate], now: datetime, period: float
) -> dict[ContainerId, Case]:
    kept = {key: case for key, case in cases.items() if (now - case.seen).total_seconds() < _RELIEVED_AFTER * period}
    for each in starved:
        due = now + timedelta(seconds=each.sla.spec.move_after_seconds or 0)
        known = cases.get(each.entry.id)
        kept[each.entry.id] = replace(known, seen=now) if known else Case(each.sla.key, now, due)
    return kept
