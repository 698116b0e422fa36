"""The highest that a figure has been in the last day."""

_HOUR, _HOURS = 3600, 24


class Peak:
    def __init__(self) -> None:
        self._by_hour: dict[int, float] = {}
        self.highest = 0.0

    def note(self, now: float, value: float) -> None:
        hour = int(now // _HOUR)
        if hour not in self._by_hour:
            self._by_hour = {each: peak for each, peak in self._by_hour.items() if each >= hour - _HOURS}
        elif value <= self._by_hour[hour]:
            return
        self._by_hour[hour] = max(value, 0)
        self.highest = max(self._by_hour.values())

    @property
    def complete(self) -> bool:
        """Whether it has seen every hour of a whole day, and so the daily peak."""
        return len(self._by_hour) > _HOURS
