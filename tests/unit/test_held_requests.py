"""Which requests the measuring sidecar counts, on a virtual clock."""

from typing import NamedTuple

import numpy as np
import pytest

from trimtab_proxy.exchanges import Ending, Exchanges, route_of


class Request(NamedTuple):
    route: str
    start: float
    takes: float
    ending: Ending = Ending.ANSWERED


def every(seconds, route, takes, start=0, end=200, ending=Ending.ANSWERED):
    return [Request(route, time, takes, ending) for time in np.arange(start, end, seconds).tolist()]


def measured(requests, at):
    """The number in flight at that time, and the longest request that was counted in the 20 s before."""
    events = [(each.start, 0, number) for number, each in enumerate(requests)]
    events += [(each.start + each.takes, 1, number) for number, each in enumerate(requests)]
    exchanges, begun, longest = Exchanges(), {}, 0
    for now, ends, number in sorted(event for event in events if event[0] <= at):
        request = requests[number]
        if not ends:
            begun[number] = exchanges.begin(request.route, now, is_probe=request.route == "/healthz")
            begun[number].ending = request.ending
        elif exchanges.end(begun[number], now) and now > at - 20:
            longest = max(longest, request.takes)
    return exchanges.in_flight(at), longest


QUICK, POLLS = every(0.25, "/items", 0.01), every(1, "/poll", 30)
UNTIL_100, POLLS_UNTIL_100 = every(0.25, "/items", 0.01, end=100), every(1, "/poll", 30, end=100)
GIVEN_UP = Ending.ABANDONED

CASES = {
    "long polls beside quick requests": (QUICK + POLLS, (0, 0.01)),
    "long polls alone": (POLLS, (0, 0)),
    "long polls that an event or their client ends": (
        POLLS + every(3, "/poll", 2.5) + every(3, "/poll", 12, start=60, ending=GIVEN_UP),
        (0, 0),
    ),
    "long polls on a route that also answers quickly": (QUICK + every(1, "/items", 30), (1, 0.01)),
    "a download that is overtaken": ([*QUICK, Request("/file", 100, 500)], (0, 0.01)),
    "a queue": (UNTIL_100 + [Request("/items", 100 + n, n) for n in range(60)], (25, 25)),
    "a full queue, in which all take as long": (UNTIL_100 + every(1, "/items", 12, start=100), (12, 12)),
    "a hang": (UNTIL_100 + every(1, "/items", 999, start=100), (51, 0)),
    "a hang from the start, with probes answered": (every(1, "/healthz", 0.01) + every(1, "/items", 999), (151, 0.01)),
    "a slow dependency of one route": (
        UNTIL_100 + every(1, "/items", 8, start=100) + every(0.25, "/other", 0.01),
        (8, 8),
    ),
    "a new route whose clients give up": (QUICK + every(1, "/new", 10, ending=GIVEN_UP), (5, 10)),
    "long polls that fail": (POLLS_UNTIL_100 + every(1, "/poll", 7, start=100, ending=Ending.FAILED), (0, 7)),
    "long polls that hang": (every(1, "/poll", 10, end=100) + every(1, "/poll", 999, start=100), (31, 0)),
    "a process that was slow once, as it warmed up": (
        [*QUICK, Request("/report", 0, 8), *every(10, "/report", 2, start=10)],
        (1, 2),
    ),
}


@pytest.mark.parametrize(("requests", "expected"), CASES.values(), ids=list(CASES))
def test_what_is_counted(requests, expected):
    assert measured(requests, at=150.1) == expected


def test_a_route_has_no_ids_and_no_values():
    route = route_of("GET", "/v1/rooms/12345/3f2a9c1e-77/messages", ["wait", "after", "wait"])
    assert route == "GET /v1/rooms/*/*/messages?after&wait"
