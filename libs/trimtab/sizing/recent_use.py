"""The most CPU that a container has lately used, as a figure that seldom changes."""

from collections import deque

from trimtab.sizing.constants import USE_BAND


class RecentUse:
    def __init__(self) -> None:
        self._peaks: deque[tuple[float, float]] = deque()  # when, cores; each is lower than the one before
        self.cores = 0.0

    def note(self, now: float, cores: float, seconds: float) -> None:
        """A clear rise counts at once, and a clear fall when it has lasted for `seconds`."""
        while self._peaks and self._peaks[-1][1] <= cores:
            self._peaks.pop()
        self._peaks.append((now, cores))
        while self._peaks[0][0] < now - seconds:
            self._peaks.popleft()
        _, peak = self._peaks[0]
        least, most = USE_BAND
        if not least * self.cores <= peak <= most * self.cores:
            self.cores = peak
