"""Takes held connections, such as WebSockets and long polls, out of a pod's count of requests in flight.

By Little's law, the requests that finish account for throughput times response time of those in flight. Any more are
either a queue or held open. A queue delays the requests that finish, so a surplus that stands for a whole window
while they stay fast is held. While they are slow, or none finishes, no more are taken as held: a queue or a hang shows.
"""

import math
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.messages.samples import Sample

_DEVIATIONS = 4  # held connections come and go at random, so their number strays by its square root
_OVERTAKING = 4  # times as fast as the surplus would let requests finish, if they queued behind it


class HeldConnections(NamedTuple):
    """What is known of one pod. Start with the default."""

    standing: float | None = None  # None until the samples have shown it
    rising_since: float | None = None  # since when there have been clearly more, in seconds of the epoch
    rising_to: float = 0  # the fewest since then

    @property
    def is_undecided(self) -> bool:
        """At first sight, a surplus could as well be the start of a pile-up."""
        return self.standing is None and self.rising_since is not None


def without_held(held: HeldConnections, sample: Sample, target: float) -> tuple[Sample, HeldConnections]:
    """The sample with only its working and queued requests in flight, and the state to pass in with the next.

    `target` is the response time, in seconds, up to which finished requests are fast. A sample may be passed in twice.
    """
    if sample.in_flight is None:
        return sample, held
    finishing = sample.throughput * sample.response_time
    surplus = max(sample.in_flight - finishing, 0)
    fast = sample.throughput > (sample.error_rate or 0) and sample.response_time <= target
    if fast and surplus > _OVERTAKING * finishing + _spread(finishing):
        held = _follow(held, surplus, sample)
        if held.is_undecided:
            return replace(sample, in_flight=None), held
    else:
        held = HeldConnections(min(held.standing or 0, surplus if fast else sample.in_flight))
    standing = held.standing or 0
    left_out = min(surplus, standing + _spread(standing))
    return replace(sample, in_flight=sample.in_flight - left_out), held


def _follow(held: HeldConnections, surplus: float, sample: Sample) -> HeldConnections:
    """A fall or a drift is followed at once, and a leap once it has stood for a window."""
    if held.standing is not None and surplus <= held.standing + _spread(held.standing):
        return HeldConnections(surplus)
    now = sample.time.timestamp()
    if held.rising_since is None:
        return HeldConnections(held.standing, now, surplus)
    stood = min(held.rising_to, surplus)
    return HeldConnections(stood) if now - held.rising_since >= sample.window else held._replace(rising_to=stood)


def _spread(count: float) -> float:
    return _DEVIATIONS * math.sqrt(count)
