"""The wall clock. Decisions take the time as an argument; only their callers come here."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
