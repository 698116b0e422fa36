"""Joins decisions into the lines that people read. Every list here is newest first."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import NODE
from trimtab.api.meta import Condition
from trimtab.messages.decisions import Decision, Facts, Reference, Verdict, is_part

WANT, GRANT, RESIZE = "want", "grant", "resize"  # the steps of one pod's size, in order
ROLLBACK = "rollback"
COUNT, SCALE = "count", "scale"
STATUS, SCALING = "status", "scaling"  # conditions; those about an SLA's count have another writer
ATTENTION = "attention"  # in their outcome: it is more than routine

_SIZE_STEPS = (WANT, GRANT, RESIZE)
_TOGETHER = 5  # seconds within which siblings share a line
_ALIKE = 0.1  # and the share by which their sizes may differ


class Line(NamedTuple):
    decision: Decision
    others: int = 0  # siblings for which the same was decided

    @property
    def time(self) -> datetime:
        return self.decision.time

    @property
    def about(self) -> str:
        return f"{self.decision.about} and {self.others} more" if self.others else str(self.decision.about)


def without_repeats(decisions: Iterable[Decision]) -> list[Decision]:
    """Drops copies, and a stance that is said again."""
    kept: list[Decision] = []
    last: dict[tuple[Reference, str, str, str], Decision] = {}
    for each in sorted(decisions, key=lambda each: each.time):
        thread = each.about, each.container, each.service, each.topic
        before, last[thread] = last.get(thread), each
        if before is None or (before.rule, before.outcome, before.summary) != (each.rule, each.outcome, each.summary):
            kept.append(each)
    return kept[::-1]


def is_detail(decision: Decision, story: Reference) -> bool:
    """An IHPA repeats what matters of its portraits and its profile."""
    owned = decision.about.kind in (PORTRAIT.name, REPLICA_PROFILE.name) and decision.about != story
    return owned and any(each.kind == IHPA.name for each in decision.related)


def lines_of(decisions: Sequence[Decision]) -> list[Line]:
    """Siblings for which the same was decided at the same time share a line."""
    lines: list[Line] = []
    latest: dict[object, tuple[int, set[Reference]]] = {}  # each family's line, and who is in it
    for each in _without_echoes(decisions):
        governors = tuple(other for other in each.related if not is_part(other))
        family = each.about.kind, each.container, each.topic, each.rule, governors
        index, members = latest.get(family, (0, set()))
        if members and each.about not in members and _are_alike(lines[index].decision, each):
            lines[index] = lines[index]._replace(others=len(members))
            members.add(each.about)
            continue
        if is_part(each.about):
            latest[family] = len(lines), {each.about}
        lines.append(Line(each))
    return lines


def headline(about: Reference, decisions: Sequence[Decision]) -> str:
    """Where things stand: the latest word on the object, on whatever needs attention, on its size and its count."""
    latest: dict[object, Decision] = {}
    sizes: dict[str, Decision] = {}  # by container
    for each in _without_echoes(decisions):
        if each.topic in (STATUS, SCALING):
            latest.setdefault((each.about, each.container, each.topic), each)
        elif each.topic in _SIZE_STEPS:
            sizes.setdefault(each.container, each)
        elif each.topic in (COUNT, SCALE):
            latest.setdefault(each.topic, each)
        elif each.about == about:
            latest.setdefault((about, each.container, STATUS), each)
    statuses = [each for key, each in latest.items() if isinstance(key, tuple)]
    own = [each.summary for each in statuses if each.about == about and each.topic != SCALING]
    troubles = [
        each.summary if each.about == about else f"{each.about}: {each.summary}"
        for each in statuses
        if each.outcome.get(ATTENTION) and each.summary not in own
    ]
    count = latest.get(COUNT) or latest.get(SCALE)
    steps = "" if about.kind == NODE.name else _present_sizes(sizes), count.summary if count else ""
    return ". ".join(filter(None, (*own, *troubles, "; ".join(filter(None, steps)))))


def status_verdict(
    about: Reference, conditions: Sequence[Condition], related: Iterable[Reference] = (), routine: Container[str] = ()
) -> Verdict:
    """What an object's conditions say, each thing once. Those with a `routine` reason speak only if no other does."""
    distinct: dict[str, Condition] = {}
    for each in sorted(conditions, key=lambda each: each.type != "Ready"):
        distinct.setdefault(each.message, each)
    spoken = [each for message, each in distinct.items() if message] or list(distinct.values())
    news = [each for each in spoken if each.reason not in routine]
    shown = news or spoken[:2]
    sentences = (_sentence(each) if news else each.message for each in shown)
    outcome: Facts = {each.type: f"{each.status}: {each.message}" for each in shown} | {ATTENTION: bool(news)}
    rule = shown[0].reason if shown else ""
    return Verdict(about, STATUS, rule, "; ".join(sentences), {}, outcome, tuple(related))


def _present_sizes(latest: Mapping[str, Decision]) -> str:
    """From the latest step of each container. If the newest of all is about the pod as a whole, it stands alone."""
    newest = next(iter(latest.values()), None)
    if newest and not newest.container:
        return newest.summary
    return ". ".join(latest[container].summary for container in sorted(latest) if container)


def _sentence(condition: Condition) -> str:
    text = condition.message or condition.reason
    return text if condition.type == "Ready" else f"{condition.type} is {condition.status}: {text}"


def _without_echoes(decisions: Sequence[Decision]) -> list[Decision]:
    """Each step of a size repeats those before it in its trace. And a want that has come true is no news."""
    steps = (each for each in reversed(decisions) if each.topic in _SIZE_STEPS)
    last_steps = {(each.about, each.container, each.trace_id): each for each in steps}
    kept, standing = [], dict[tuple[Reference, str], object]()
    for each in reversed(decisions):
        if each.topic in _SIZE_STEPS:
            size = each.rule, each.outcome.get("cpu"), each.outcome.get("memory")
            if last_steps[each.about, each.container, each.trace_id].topic != each.topic:
                continue
            if each.topic == WANT and standing.get((each.about, each.container)) == size:
                continue
            standing[each.about, each.container] = size
        kept.append(each)
    return kept[::-1]


def _are_alike(newer: Decision, older: Decision) -> bool:
    """A line has one summary for all. Only a size's may stand for others that are merely near it."""
    if (newer.time - older.time).total_seconds() > _TOGETHER:
        return False
    if newer.topic not in _SIZE_STEPS:
        return newer.summary == older.summary
    return math.isclose(*(float(each.outcome.get("cpu", 0)) for each in (newer, older)), rel_tol=_ALIKE)
