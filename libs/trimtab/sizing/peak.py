"""The highest that a figure has been in the last day."""

_HOUR, _HOURS = 3600, 24


class Peak:
    def __init__(self) -> None:
        self._by_hour: dict[int, int] = {}
        self.highest = 0

    def note(self, now: float, value: int) -> None:
        """Times may come in any order. The day is the one that ends with the latest."""
        hour = int(now // _HOUR)
        if value <= self._by_hour.get(hour, -1):
            return
        self._by_hour[hour] = value
        first = max(self._by_hour) - _HOURS
        self._by_hour = {each: peak for each, peak in self._by_hour.items() if each >= first}
        self.highest = max(self._by_hour.values())

    def hours(self) -> list[tuple[int, int]]:
        """When each hour began, and its peak. The oldest is first."""
        return [(hour * _HOUR, peak) for hour, peak in sorted(self._by_hour.items())]

    @property
    def complete(self) -> bool:
        """Whether it has seen every hour of a whole day, and so the daily peak."""
        return len(self._by_hour) > _HOURS
