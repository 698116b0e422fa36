"""Tells the decisions that still stand from those of objects that are gone. The journal keeps both."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import SLA, Kind
from trimtab.api.meta import Key
from trimtab.bus.connection import Bus
from trimtab.messages.decisions import Decision, Reference, is_part
from trimtab.messages.narration import headline
from trimtab.messages.reconcile import RECONCILE
from trimtab.runtime.cache import Cache

_SUBJECTS = {kind.name: subject for kind, subject in RECONCILE.items()}
_DECIDERS = (SLA.name, IHPA.name, REPLICA_PROFILE.name, PORTRAIT.name)
_CLOCK_SKEW = timedelta(seconds=5)  # the API server dates an object, and a service dates a decision
_UNKNOWN = datetime.fromtimestamp(0, UTC)  # as a birth, it leaves every decision standing

Births = Mapping[Reference, datetime | None]  # when the present object of each name was made; None if there is none


async def present_headline(bus: Bus, about: Reference, decisions: Sequence[Decision]) -> str:
    """Where things stand now. Raises UnavailableError."""
    named = _named_in(about, decisions)
    return headline_among(about, decisions, {each: await _birth(bus, each) for each in named if each.kind in _SUBJECTS})


def cached_headline(cache: Cache, kinds: Iterable[Kind[Any]], about: Reference, decisions: Sequence[Decision]) -> str:
    """The same, as far as a cache of these kinds can tell."""
    stores = {kind.name: cache[kind] for kind in kinds}
    births: dict[Reference, datetime | None] = {}
    for each in _named_in(about, decisions):
        if each.kind in stores and (key := Key(each.namespace, each.name)) not in stores[each.kind].stubs:
            found = stores[each.kind].get(key)
            births[each] = (found.metadata.creation_timestamp or _UNKNOWN) if found else None
    return headline_among(about, decisions, births)


def headline_among(about: Reference, decisions: Sequence[Decision], births: Births) -> str:
    """The headline without what a deleted object decided, or an earlier one of the same name."""

    def is_still_there(reference: Reference, decision: Decision) -> bool:
        born = births.get(reference, _UNKNOWN)
        return born is not None and decision.time >= born - _CLOCK_SKEW

    if not decisions:
        return ""
    if births.get(about, _UNKNOWN) is None:
        return f"it has been deleted. Before that: {headline(about, decisions)}".removesuffix(" Before that: ")
    standing = [each for each in decisions if all(is_still_there(reference, each) for reference in _depends_on(each))]
    if len(standing) == len(decisions):
        return headline(about, decisions)
    return headline(about, standing) or "nothing is decided about it now; what last decided has been deleted"


def _named_in(about: Reference, decisions: Sequence[Decision]) -> set[Reference]:
    return {about, *(reference for decision in decisions for reference in _depends_on(decision))}


def _depends_on(decision: Decision) -> list[Reference]:
    """Its object, unless that is one pod of many, and the SLA or scaler for which it was made."""
    own = [] if is_part(decision.about) else [decision.about]
    return [*own, *(each for each in decision.related if each.kind in _DECIDERS)]


async def _birth(bus: Bus, reference: Reference) -> datetime | None:
    event, _ = await bus.last(_SUBJECTS[reference.kind], (reference.namespace, reference.name))
    if event is None or event.deleted_at:
        return None
    return (event.object and event.object.metadata.creation_timestamp) or _UNKNOWN
