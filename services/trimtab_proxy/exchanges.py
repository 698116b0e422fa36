"""The open requests, and which of them the application holds open on purpose, as it does long polls and streams.

A queue is roughly first in, first out, and delays everything. A held request is overtaken by quick ones, or recurs
with the same long duration. A hung dependency can look the same for a while, so a route that usually answers
quickly gets no benefit of the doubt, and only successful answers teach that a route holds its requests.
"""

import math
import re
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

_QUICK, _LONG = 0.5, 5  # seconds
_LONG_IF_PROMPT = 10  # seconds; on a route that usually answers quickly, anything shorter is a slow answer
_OVERTAKEN_AFTER = 1  # second, on a route that is known to hold requests
_OVERTAKERS = 3
_PROMPT_STREAK = 20  # answers
_HOLDS_SEEN = 2  # a single one may be a process that warms up
_SAME = 0.02  # the share by which two runs of one timer differ
_OVERDUE = 2  # times a route's longest hold
_REMEMBERED = 600  # seconds
_MOST_ROUTES = 2000
_ID = re.compile(r"(?<=/)(?:\d{3,}|(?=[^/]*\d)[^/]{8,})(?=/|$)")
_ROUTE_LENGTH = 256


class Ending(Enum):
    ANSWERED = auto()
    FAILED = auto()  # a status of 500 or above, or the application hung up
    ABANDONED = auto()  # the client hung up


@dataclass(slots=True)
class _Route:
    streak: int = 0  # answers in a row that were not long
    is_prompt: bool = False  # it has had a long streak
    last_long: float = 0  # seconds that its last long answer took
    holds: int = 0
    longest_hold: float = 0
    held_at: float = -math.inf

    def is_holding(self, now: float) -> bool:
        return self.holds >= _HOLDS_SEEN and now - self.held_at < _REMEMBERED + self.longest_hold


@dataclass(slots=True, eq=False)
class Exchange:
    route: _Route
    started: float
    is_probe: bool
    is_stream: bool = False  # its response says so
    ending: Ending = Ending.ABANDONED  # until the whole response has been passed on


def route_of(method: str, path: str, query_names: Iterable[str]) -> str:
    """What the requests for one handler have in common."""
    return f"{method} {_ID.sub('*', path[:_ROUTE_LENGTH])}?{'&'.join(sorted(set(query_names)))[:_ROUTE_LENGTH]}"


class Exchanges:
    def __init__(self) -> None:
        self._open: set[Exchange] = set()
        self._routes: OrderedDict[str, _Route] = OrderedDict()  # the longest unused first
        self._quick_starts = deque([-math.inf] * _OVERTAKERS, maxlen=_OVERTAKERS)  # of the last quick answers

    def begin(self, route: str, now: float, *, is_probe: bool = False) -> Exchange:
        known = self._routes.setdefault(route, _Route())
        self._routes.move_to_end(route)
        if len(self._routes) > _MOST_ROUTES:
            self._routes.popitem(last=False)
        exchange = Exchange(known, now, is_probe)
        self._open.add(exchange)
        return exchange

    def end(self, exchange: Exchange, now: float) -> bool:
        """Whether it counts as a finished request."""
        self._open.remove(exchange)
        if exchange.is_stream:
            return False
        if exchange.ending is Ending.FAILED:
            return True
        if exchange.ending is Ending.ABANDONED:  # as is usual for a long poll, and also for a hang
            return not (exchange.route.is_holding(now) and self._is_held(exchange, now))
        self._learn(exchange, now)
        return now - exchange.started <= _QUICK or not self._is_held(exchange, now)

    def in_flight(self, now: float) -> int:
        return sum(not self._is_held(exchange, now) for exchange in self._open)

    def _is_held(self, exchange: Exchange, now: float) -> bool:
        route, age = exchange.route, now - exchange.started
        if exchange.is_stream:
            return True
        if not route.is_holding(now):
            return not route.is_prompt and age >= _LONG and self._is_overtaken(exchange)
        is_usual = not route.is_prompt and age <= _OVERDUE * route.longest_hold
        return is_usual or (age >= _OVERTAKEN_AFTER and self._is_overtaken(exchange))

    def _is_overtaken(self, exchange: Exchange) -> bool:
        return min(self._quick_starts) > exchange.started

    def _learn(self, answered: Exchange, now: float) -> None:
        route, took = answered.route, now - answered.started
        if took <= _QUICK and not answered.is_probe:  # a probe is often answered while all else hangs
            self._quick_starts.append(answered.started)
        if took < _LONG:
            route.streak += 1
            route.is_prompt |= route.streak >= _PROMPT_STREAK
            return
        signs = self._is_overtaken(answered), math.isclose(took, route.last_long, rel_tol=_SAME)
        route.streak, route.last_long = 0, took
        was_held = all(signs) and took >= _LONG_IF_PROMPT if route.is_prompt else any(signs)
        if not was_held:
            return
        if now - route.held_at >= _REMEMBERED + took:
            route.holds, route.longest_hold = 0, 0
        route.holds, route.longest_hold, route.held_at = route.holds + 1, max(route.longest_hold, took), now
