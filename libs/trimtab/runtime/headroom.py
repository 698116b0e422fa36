"""How much optional work, which is reports and the resizes that can wait, there is CPU for.

The share falls as soon as turns queue for the CPU, long before one is missed, and it returns by degrees. If it were
all or nothing, what had been put off would come back at once, and make the next turns late again.
"""

import math
import random

_HICCUP = 0.5  # seconds; any busy machine keeps a process waiting this long now and then
_FEWEST_TURNS = 4  # asking is only a part of the work, so even a lone turn may not spend its period on it
_CUT, _LEAST = 0.25, 1 / 256
_RECOVERY = math.log(1.5)  # in each period


class Headroom:
    def __init__(self, period: float) -> None:
        self._period, self._cut_to, self._cut_at = period, 1.0, -math.inf

    def share(self, now: float) -> float:
        return math.exp(min(math.log(self._cut_to) + _RECOVERY * (now - self._cut_at) / self._period, 0))

    def has_time(self, now: float) -> bool:
        """For one piece of optional work. It is drawn by lot, so that no pod or SLA is always the one to wait."""
        return random.random() < self.share(now)

    def note(self, now: float, waited: float, turns: int) -> None:
        """Work began `waited` seconds late, in a replica that takes this many turns in a period."""
        is_late = waited > max(self._period / max(turns, _FEWEST_TURNS), _HICCUP)
        if is_late and now - self._cut_at >= self._period / 2:  # a cut needs time to show
            self._cut_to, self._cut_at = max(_CUT * self.share(now), _LEAST), now
