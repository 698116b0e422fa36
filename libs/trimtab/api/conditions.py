"""Conditions as `kubectl wait` and kstatus read them: Ready always, Stalled and Reconciling only while true."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from trimtab.api.meta import Condition, find_condition

_MESSAGE_LIMIT = 1024


def condition(type_: str, status: bool | None, reason: str, message: str = "") -> Condition:
    return Condition(type_, "Unknown" if status is None else "True" if status else "False", reason, message)


def ready(reason: str, message: str) -> list[Condition]:
    return [condition("Ready", True, reason, message)]


def reconciling(reason: str, message: str) -> list[Condition]:
    """Not ready, and expected to become so unaided."""
    return [condition("Ready", False, reason, message), condition("Reconciling", True, reason, message)]


def stalled(reason: str, message: str) -> list[Condition]:
    """Not ready until a person changes something."""
    return [condition("Ready", False, reason, message), condition("Stalled", True, reason, message)]


def stamped(
    conditions: Iterable[Condition], previous: tuple[Condition, ...], generation: int, now: datetime
) -> tuple[Condition, ...]:
    """Add the generation and the time at which each status last changed."""

    def stamp(new: Condition) -> Condition:
        old = find_condition(previous, new.type)
        since = old.last_transition_time if old and old.status == new.status else None
        return replace(
            new,
            message=new.message[:_MESSAGE_LIMIT],
            last_transition_time=since or now.replace(microsecond=0),
            observed_generation=generation,
        )

    return tuple(map(stamp, conditions))
