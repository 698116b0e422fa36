"""The Reactive portrait: the count that the metrics ask for, which rises at once and falls after a wait."""

from collections import deque
from datetime import datetime

from trimtab.api.duration import read_duration
from trimtab.api.horizontal.fields import Static
from trimtab.api.horizontal.portrait import HorizontalPortrait, PortraitData
from trimtab_horizontal.measuring import Meter
from trimtab_horizontal.portrait.generator import Grounds, Outcome
from trimtab_horizontal.portrait.need import SETTINGS, Gauge


class Stabiliser:
    """The largest count of the last `window` seconds."""

    def __init__(self, window: float, longest_gap: float) -> None:
        self._window, self._longest_gap = window, longest_gap
        self._counts: deque[tuple[float, int]] = deque()  # falling, since a smaller and older one never matters

    def note(self, replicas: int, before: int, now: float) -> int:
        """`before` stands for the time that we did not see, at the start or after an outage."""
        if not self._counts or now - self._counts[-1][0] > self._longest_gap:
            self._add(before, now)
        self._add(replicas, now)
        while len(self._counts) > 1 and now - self._counts[0][0] >= self._window:
            self._counts.popleft()
        return self._counts[0][1]

    def _add(self, replicas: int, now: float) -> None:
        while self._counts and self._counts[-1][1] <= replicas:
            self._counts.pop()
        self._counts.append((now, replicas))


class Reactive:
    def __init__(self, portrait: HorizontalPortrait, *, meter: Meter) -> None:
        self._gauge = Gauge(portrait, meter)
        self.period = self._gauge.period
        window = read_duration(
            f"{SETTINGS}.scaleDownStabilization", self._gauge.settings.scale_down_stabilization, "0", "1d"
        )
        self._stabiliser, self._was_at_zero = Stabiliser(window, longest_gap=max(4 * self.period, 30)), False

    async def run(self, portrait: HorizontalPortrait, now: datetime) -> Outcome:
        need, workload = await self._gauge.read(portrait, now)
        online = workload.online_replicas
        if self._was_at_zero:  # nothing was measured there, so the count that it was raised to gets a whole window
            self._stabiliser.note(online, online, now.timestamp())
        self._was_at_zero = not workload.replicas
        # After a restart the stored count goes on, so that a change in progress keeps its goal.
        stored = portrait.status.portrait_data
        holds = stored and (stored.expire_time is None or now < stored.expire_time)
        before = stored.static.replicas if stored and stored.static and holds else online
        largest = self._stabiliser.note(need.replicas, before, now.timestamp())
        replicas = min(largest, max(need.replicas, online))  # an earlier count keeps pods, and never adds any
        grounds = Grounds("Reactive", need.reading, need.inputs)
        if replicas > need.replicas:
            grounds = Grounds("Stabilising", f"{need.reading}; a scale-in waits until that has lasted", need.inputs)
        return Outcome(PortraitData("Static", static=Static(replicas)), need.message, grounds, online, need.futile)
