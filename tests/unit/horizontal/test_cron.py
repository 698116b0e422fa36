import zoneinfo
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.horizontal.specs import window
from trimtab.api.cron import zone_named
from trimtab.api.horizontal.fields import ReplicaCron
from trimtab.errors import InputError
from trimtab_horizontal.cron import schedule_at


def schedule(now, *windows):
    now = datetime.fromisoformat(now) if isinstance(now, str) else now
    return schedule_at(msgspec.convert(windows, list[ReplicaCron]), now, "crons")


NIGHT = window("0 22 * * *", "0 6 * * *", 1)
WORKDAYS = window("30 6 * * 1-5", "10 22 * * *", 1, "Europe/Prague")
SKIPPED = window("30 2 * * *", "0 5 * * *", 1, "America/New_York")
REPEATED = window("30 1 * * *", "45 1 * * *", 1, "America/New_York")

# A window, the times at which it is open, and those at which it is not.
WINDOWS = {
    "across midnight": (
        NIGHT,
        ["2030-01-01T22:00:00Z", "2030-01-02T05:59:59Z"],
        ["2030-01-02T06:00:00Z", "2030-01-01T21:59:59.9Z"],
    ),
    "ends without starts at the weekend": (
        WORKDAYS,
        ["2025-06-06T22:09+02:00", "2025-06-09T06:30+02:00"],
        ["2025-06-06T22:10+02:00", "2025-06-07T12:00+02:00", "2025-06-08T23:00+02:00", "2025-06-09T06:29+02:00"],
    ),
    "a skipped time fires at the jump": (
        SKIPPED,
        ["2025-03-09T07:00Z", "2025-03-09T08:59Z"],
        ["2025-03-09T01:00Z", "2025-03-09T06:59Z", "2025-03-09T09:00Z"],
    ),
    "a repeated time fires the first time": (
        REPEATED,
        ["2025-11-02T05:30Z", "2025-11-02T05:44Z"],
        ["2025-11-02T05:29Z", "2025-11-02T05:45Z", "2025-11-02T06:10Z", "2025-11-02T06:30Z", "2025-11-02T06:40Z"],
    ),
    "a step from a start": (window("0/30 * * * *", "10/30 * * * *", 1), ["2030-01-01T03:35Z"], ["2030-01-01T03:45Z"]),
    "names and ?": (window("0 0 ? jan SUN", "0 0 ? * mon", 1), ["2030-01-06T12:00Z"], ["2030-02-03T12:00Z"]),
    "either day field": (
        window("0 0 15 * MON", "0 1 * * *", 1),
        ["2030-01-15T00:30Z", "2030-01-07T00:30Z"],
        ["2030-01-08T00:30Z"],
    ),
    "either, with a step": (
        window("0 0 */10 * MON", "0 1 * * *", 1),
        ["2030-01-11T00:30Z", "2030-01-07T00:30Z"],
        ["2030-01-08T00:30Z"],
    ),
    "a weekday's step stops at Saturday": (
        window("0 0 * * 1/2", "0 1 * * *", 1),
        ["2030-01-04T00:30Z"],
        ["2030-01-06T00:30Z"],
    ),
    "shorthands": (window("@monthly", "@weekly", 1), ["2030-01-05T23:59Z"], ["2030-01-06T00:00Z"]),
    "a leap day": (window("0 0 29 2 *", "0 0 1 3 *", 1), ["2028-02-29T12:00Z"], ["2030-02-28T12:00Z"]),
}


@pytest.mark.parametrize(("rule", "inside", "outside"), WINDOWS.values(), ids=list(WINDOWS))
def test_a_window(rule, inside, outside):
    assert [schedule(now, rule).replicas for now in (*inside, *outside)] == [1] * len(inside) + [None] * len(outside)


def test_the_largest_of_overlapping_windows_wins_and_the_earliest_edge_wakes():
    found = schedule("2030-01-01T23:00Z", NIGHT, window("0 20 * * *", "0 7 * * *", 5, name="long"))
    assert found == (5, datetime(2030, 1, 2, 7, tzinfo=UTC), datetime(2030, 1, 2, 6, tzinfo=UTC))


SHIFTS = [
    ("America/New_York", "2025-03-09T07:00Z"),
    ("America/New_York", "2025-11-02T06:00Z"),
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
]
DAILY = st.builds("{} {} * * *".format, st.sampled_from([0, 15, 45, "*/20"]), st.sampled_from([0, 1, 2, 3, "*", "1-3"]))


@given(st.sampled_from(SHIFTS), DAILY, DAILY, st.integers(-300, 300))
def test_nothing_changes_before_the_next_edge_even_as_clocks_shift(shift, start, end, minutes):
    zone, instant = shift
    now, rule = datetime.fromisoformat(instant) + timedelta(minutes=minutes), window(start, end, 1, zone)
    found = schedule(now, rule)
    assert found.next_edge > now
    for later in (now + (found.next_edge - now) / 2, found.next_edge - timedelta(seconds=1)):
        assert schedule(later, rule) == found


WRONG = {
    "start: .*4 fields": window("0 8 * *", "@daily", 1),
    "start: .*6 fields": window("0 0 8 * * *", "@daily", 1),
    "end: .*bad hour": window("@daily", "0 24 * * *", 1),
    "end: .*day-of-month": window("@daily", "0 0 31 2 *", 1),
    "start: '@every 5m'": window("@every 5m", "@daily", 1),
    "timeZone: 'Europe/Berlim'": window("@daily", "@hourly", 1, "Europe/Berlim"),
    "timeZone: 'Europe'": window("@daily", "@hourly", 1, "Europe"),
    "timeZone: '../../etc/passwd'": window("@daily", "@hourly", 1, "../../etc/passwd"),
    "name: 'night' is used twice": NIGHT | {"name": "night"},
}


@pytest.mark.parametrize(("words", "rule"), WRONG.items(), ids=list(WRONG))
def test_a_wrong_rule_is_named(words, rule):
    with pytest.raises(InputError, match=rf"crons\[1\]\.{words}"):
        schedule("2030-01-01T00:00Z", NIGHT | {"name": "night"}, rule)


def test_zones_need_no_files_of_the_machine():
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache()
    try:
        assert zone_named("Europe/Berlin", "").utcoffset(datetime(2030, 7, 1, tzinfo=UTC)) == timedelta(hours=2)
    finally:
        zoneinfo.reset_tzpath()
