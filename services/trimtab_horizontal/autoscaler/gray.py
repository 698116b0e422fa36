"""A change of the online count, made in steps. It is a value that the IHPA's status stores whole."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from trimtab.api.horizontal.autoscaler import Batch, Behavior, Gray, GrayStrategy


@dataclass(frozen=True)
class Change:
    behavior: Behavior
    start: int
    goal: int
    percent: int = 100
    stepped_at: datetime | None = None
    observing: tuple[Batch, ...] = ()  # parked by earlier changes, oldest first

    @classmethod
    def resumed(cls, behavior: Behavior, gray: Gray | None, online: int, parked: int, now: datetime) -> "Change":
        """`online` and `parked` are the present counts. Parked pods that no change accounts for get observed anew."""
        if gray and gray.from_replicas is not None and gray.to_replicas is not None:
            start, goal = gray.from_replicas, gray.to_replicas
            return cls(behavior, start, goal, gray.gray_percent, gray.last_update_time, gray.observing)
        rest = cls(behavior, online, online)
        return replace(rest, stepped_at=now, observing=rest._batch(parked, now)) if parked else rest

    @property
    def stored(self) -> Gray | None:
        if self.stepped_at is None or (self.start == self.goal and not self.observing):
            return None
        return Gray(self.percent, self.stepped_at, self.start, self.goal, self.observing)

    @property
    def rises(self) -> bool:
        return self.goal > self.start

    @property
    def strategy(self) -> GrayStrategy | None:
        scaling = self.behavior.scale_up if self.rises else self.behavior.scale_down
        return None if scaling.disabled or self.goal == self.start else scaling.gray_strategy

    @property
    def online(self) -> int:
        distance = abs(self.goal - self.start)
        moved = min(max(1, distance * self.percent // 100), distance) if self.percent else 0
        return self.start + (moved if self.rises else -moved)

    @property
    def parked(self) -> int:
        return sum(batch.replicas for batch in self._parked_batches())

    @property
    def due(self) -> datetime | None:
        """When `advanced` has something to do."""
        times = [batch.until for batch in self.observing]
        if (strategy := self.strategy) and self.stepped_at:
            wait = strategy.change_interval_seconds if self.percent < 100 else strategy.observation_seconds
            times.append(self.stepped_at + timedelta(seconds=wait))
        return min(times, default=None)

    def is_ahead_of(self, online: int) -> bool:
        """Whether its last step is on record and was never made, as when the profile's write has failed."""
        return self.stepped_at is not None and (online < self.online if self.rises else online > self.online)

    def ended_if_at(self, online: int, parked: int, now: datetime) -> "Change":
        """The record is removed after the last step, so it may outlive it. To hold it then would bring pods back."""
        ended = self.advanced(now).released(now)
        was_made = (self.online, self.parked) != (online, parked) == (ended.online, ended.parked)
        return ended if was_made and ended.stored is None else self

    def toward(self, goal: int) -> "Change":
        """A new goal begins a new change where this one stands. The wait since the last step goes on."""
        if goal == self.goal:
            return self
        return replace(self, start=self.online, goal=goal, percent=0, observing=self._parked_batches())

    def advanced(self, now: datetime) -> "Change":
        """With the next step, if it is due. However long we were away, it is one step."""
        if (strategy := self.strategy) is None:
            return self.at_once()
        change, waited = self, (now - self.stepped_at).total_seconds() if self.stepped_at else float("inf")
        if self.percent < 100 and waited >= strategy.change_interval_seconds:
            change = replace(self, percent=min(100, self.percent + strategy.change_percent), stepped_at=now)
            waited = 0
        return change.at_once() if change.percent == 100 and waited >= strategy.observation_seconds else change

    def at_once(self) -> "Change":
        """At its goal. The pods that it has parked itself go."""
        waiting = replace(self, percent=100)._earlier_batches()
        return replace(self, start=self.goal, percent=100, observing=waiting)

    def released(self, now: datetime) -> "Change":
        """Without the earlier pods whose observation is over."""
        return replace(self, observing=tuple(batch for batch in self.observing if batch.until > now))

    def rolled_back(self, now: datetime) -> "Change":
        """Back at its start, with every parked pod online. It keeps its goal, for when the trouble has passed."""
        if self.stored is None or not (self.percent or self.observing):
            return self
        start = self.start + sum(batch.replicas for batch in self.observing)
        return replace(self, start=start, percent=0, stepped_at=now, observing=())

    def _parked_batches(self) -> tuple[Batch, ...]:
        own = self._batch(self.start - self.online, self.stepped_at) if self.stepped_at else ()
        return self._earlier_batches() + own

    def _earlier_batches(self) -> tuple[Batch, ...]:
        """A rise takes parked pods back before new ones are made, the last parked first."""
        left = sum(batch.replicas for batch in self.observing) - max(self.online - self.start, 0)
        batches = []
        for batch in self.observing:
            if left > 0:
                batches.append(Batch(min(batch.replicas, left), batch.until))
            left -= batch.replicas
        return tuple(batches) if self._parking else ()

    def _batch(self, replicas: int, since: datetime) -> tuple[Batch, ...]:
        if self._parking is None or replicas <= 0:
            return ()
        return (Batch(replicas, since + timedelta(seconds=self._parking.observation_seconds)),)

    @property
    def _parking(self) -> GrayStrategy | None:
        down = self.behavior.scale_down
        return down.gray_strategy if down.gray_strategy and down.gray_strategy.parks and not down.disabled else None
