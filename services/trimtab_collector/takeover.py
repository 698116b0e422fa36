"""Which usage stands for a container whose agent has stopped giving one. No I/O and no clock.

The other sources are later and average over longer. Their first figures are thus about a time that the agent has
already told of, and would take a pod back to a load that it no longer has.
"""

from datetime import datetime, timedelta

from trimtab.messages.samples import Usage

LONGEST_HOLD = timedelta(seconds=120)
_BRIDGED_PERIODS = 4  # with no other source, which outlasts an agent's restart


def usage_after(last: Usage, other: Usage | None, now: datetime, period: float) -> Usage | None:
    """`last` is the agent's. It is repeated with its own time, so nothing acts on it twice."""
    age = now - last.time
    if other is None:
        return last if age.total_seconds() <= _BRIDGED_PERIODS * period else None
    news = (other.time - last.time).total_seconds()
    enough = other.window / 2 if other.cores >= last.cores else other.window  # a fall must be news throughout
    return other if news >= enough or age > LONGEST_HOLD else last
