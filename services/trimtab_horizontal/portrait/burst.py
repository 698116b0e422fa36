"""The Burst portrait: silent until the need rises suddenly, and then ahead of the rise."""

import math
from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta

from trimtab.api.duration import read_duration
from trimtab.api.horizontal.fields import MOST_REPLICAS, Static
from trimtab.api.horizontal.portrait import Burst, HorizontalPortrait, PortraitData
from trimtab_horizontal.measuring import Meter
from trimtab_horizontal.portrait.generator import Grounds, Outcome
from trimtab_horizontal.portrait.need import Gauge
from trimtab_horizontal.portrait.start_up import start_up_seconds

_LEAST_RISE = 2  # pods; one more is rounding


def burst_count(needs: Sequence[tuple[float, int]], current: int, rise_percent: int, lead: float) -> int | None:
    """Where the need will be in `lead` seconds if it goes on rising, up to twice what it is; None if it is no burst.

    `needs` are the times and counts within the window, oldest first.
    """
    now, need = needs[-1]
    since, lowest = min(reversed(needs), key=lambda each: each[1])
    rise = need - lowest
    if need <= current or rise < _LEAST_RISE or 100 * rise < rise_percent * lowest or now <= since:
        return None
    return min(need + math.ceil(rise * lead / (now - since)), 2 * need, MOST_REPLICAS)


class Bursts:
    def __init__(self, portrait: HorizontalPortrait, *, meter: Meter) -> None:
        self._gauge, self._settings = Gauge(portrait, meter), portrait.spec.algorithm.burst or Burst()
        self.period = self._gauge.period
        self._window = read_duration("spec.algorithm.burst.window", self._settings.window, "1s", "1h")
        self._hold = timedelta(seconds=read_duration("spec.algorithm.burst.hold", self._settings.hold, "1s", "1d"))
        self._needs: deque[tuple[float, int]] = deque()

    async def run(self, portrait: HorizontalPortrait, now: datetime) -> Outcome:
        need, workload = await self._gauge.read(portrait, now)
        self._needs.append((now.timestamp(), need.replicas))
        while len(self._needs) > 2 and self._needs[0][0] < now.timestamp() - self._window:
            self._needs.popleft()
        lead = (start_up_seconds(workload.pods) or 0) + self.period
        count = burst_count(self._needs, workload.online_replicas, self._settings.rise_percent, lead)

        data = portrait.status.portrait_data
        held = data.static.replicas if data and data.static and data.expire_time and now < data.expire_time else 0
        if (count or held) and need.replicas > held:  # a count that is held must never cap the need
            count = count or need.replicas
            data = PortraitData("Static", static=Static(count), expire_time=(now + self._hold).replace(microsecond=0))
        elif not held:
            return Outcome(None, "there is no burst", futile=need.futile)
        grounds = Grounds("Burst", f"a burst has been seen; {need.reading}", need.inputs)
        return Outcome(data, "a burst has been seen", grounds, futile=need.futile)
