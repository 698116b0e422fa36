"""Reads a column of times: calendar dates, Unix time, spreadsheet serial days or plain offsets.

What one cell leaves open, such as whether the day or the month is first, is settled by the whole
column or refused. A time without a zone is UTC, whatever the machine's own zone.
"""

import re
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from trimtab_workload.csv_table import SAMPLE_ROWS, Column, quoted
from trimtab_workload.numerals import is_number, read_numbers

_DAY = 86_400
_USE_ISO = "write times like 2024-01-31 18:30:00"

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, None)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_FIELD = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"{_WEEKDAY}{_FIELD}[-/., ]+{_FIELD}[-/., ]+(\d{{1,4}})\.?", re.IGNORECASE)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?)(?: utc)?",
    re.IGNORECASE,
)
_DATE_AND_CLOCK = re.compile(r"(.{6,40}?)(?:(?: at |[ t,_:]{1,3})(\d\d?(?::\d\d| ?[ap]\.?m).*))?", re.IGNORECASE)
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T ]?([0-2]\d)([0-5]\d)([0-5]\d)?(?P<zone>Z|[-+][\d:]+)?)?"
)

_UNIX_FLOOR = 1e8  # as Unix seconds this is 1973, and as an offset over three years
_SERIAL_DAYS = 20_000, 80_000  # 1954 to 2119
_SERIAL_UNIX_EPOCH = 25_569
_UNITS = {
    r"ms|millis|milliseconds?": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"days?": float(_DAY),
}


class Times(NamedTuple):
    seconds: NDArray[np.float64]
    dated: bool  # whether the seconds count from the Unix epoch


def is_date(cell: str) -> bool:
    """Whether the cell begins like a date. It may still be an impossible one."""
    date = _DATE.match(cell)
    if date and not is_number(cell):
        return all(field.isdecimal() or field.lower() in _MONTHS for field in date.groups())
    return bool(_COMPACT.fullmatch(cell)) and not cell.isdecimal()


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def time_unit(name: str) -> float | None:
    """The seconds in the unit that a column's name gives, as in `elapsed_ms`."""
    words = re.findall(r"[a-z]+", name.lower())
    return next((size for unit, size in _UNITS.items() if any(re.fullmatch(unit, w) for w in words)), None)


def read_times(column: Column) -> Times:
    if all(map(_COMPACT.fullmatch, column.cells)):
        column = replace(column, cells=[_COMPACT.sub(_punctuate, cell) for cell in column.cells])
    head = column.cells[:SAMPLE_ROWS]
    if 2 * sum(map(is_number, head)) > len(head):
        return _from_numbers(column)
    return Times(_from_calendar(column), dated=True)


def _punctuate(compact: re.Match[str]) -> str:
    return "{}-{}-{} {}:{}:{}".format(*compact.groups("00")) + (compact["zone"] or "")


def _from_numbers(column: Column) -> Times:
    numbers = read_numbers(column)
    unit = time_unit(column.name)
    if np.median(numbers) >= _UNIX_FLOOR and (unit is None or numbers.min() >= _UNIX_FLOOR):
        return Times(_from_unix(column, numbers), dated=True)
    if unit is None and _SERIAL_DAYS[0] <= numbers.min() and numbers.max() <= _SERIAL_DAYS[1]:
        seconds = (numbers - _SERIAL_UNIX_EPOCH) * _DAY
        # Long fractions that all come to whole seconds are times of day.
        if (numbers != numbers.round(3)).any() and np.abs(seconds - seconds.round()).max() < 0.05:
            return Times(seconds.round(), dated=True)
        if np.median(np.abs(np.diff(numbers))) <= 31:  # no trace has rows more than a month apart
            cause = "could be a spreadsheet's day number or an offset in seconds"
            raise column.error(0, cause, "format the column as dates, or name it seconds")
    if (distant := np.abs(numbers) >= _UNIX_FLOOR * (1000 if unit else 1)).any():
        raise column.error(int(distant.argmax()), "is too large for an offset", _USE_ISO)
    return Times(numbers * (unit or 1.0), dated=False)


def _from_unix(column: Column, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    if all(len(cell) == 10 and cell[8:] < "24" and _COMPACT.fullmatch(cell[:8]) for cell in column.cells):
        raise column.error(0, "could be Unix seconds or a date and an hour", _USE_ISO)
    # Seconds, milliseconds, microseconds and nanoseconds each have their own three orders of magnitude.
    thousands = min(3, int(np.log10(np.median(numbers) / _UNIX_FLOOR) // 3))
    seconds: NDArray[np.float64] = numbers / 1000**thousands
    if (stray := (seconds < _UNIX_FLOOR) | (seconds >= 1000 * _UNIX_FLOOR)).any():
        raise column.error(int(stray.argmax()), "is not Unix time in the unit of the other rows", _USE_ISO)
    return seconds


def _from_calendar(column: Column) -> NDArray[np.float64]:
    read_clock = cache(_read_clock)  # every day repeats the same clock times
    dates, clocks, zones = [], [], []
    for index, cell in enumerate(column.cells):
        parts = _DATE_AND_CLOCK.fullmatch(cell)
        if not parts or not (clock := read_clock(parts[2] or "0:00")):
            cause = "has no date" if is_clock(cell) else "is not a date and time"
            raise column.error(index, cause, f"{_USE_ISO}, with any zone as an offset such as +01:00")
        dates.append(parts[1])
        clocks.append(clock[0])
        zones.append(clock[1])
    if any(zones) and None in zones:
        raise column.error(zones.index(None), "has no time zone, unlike other rows", "add its offset")
    return _place_in_days(column, dates, np.array(clocks) - [zone or 0 for zone in zones])


def _read_clock(text: str) -> tuple[float, int | None] | None:
    """Seconds since midnight and the zone's offset if there is one; None if this is no time of day."""
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
    second = float((clock["second"] or "0").replace(",", "."))
    if clock["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if clock["half"] in "pP" else 0)
    seconds = hour * 3600 + minute * 60 + second
    if minute > 59 or second >= 60 or seconds > _DAY:
        return None
    offset = int(clock["hours"] or 0) * 3600 + int(clock["minutes"] or 0) * 60
    return seconds, (-offset if clock["sign"] == "-" else offset) if clock["zone"] else None


def _place_in_days(column: Column, dates: list[str], clocks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Add each clock to its date, in the one order of day, month and year that suits every row."""
    distinct = dict.fromkeys(dates)
    # 24/01/31 is tried year first only where the last field moves, or no short year could ever be read.
    orders = ["dmy", "mdy"] + (["ymd"] if len({date[-2:] for date in distinct}) > 1 else [])
    readings: list[NDArray[np.float64]] = []
    failures: list[int] = []
    for order in orders:
        midnights = {date: _midnight(date, order) for date in distinct}
        if impossible := [date for date, midnight in midnights.items() if midnight is None]:
            failures.append(dates.index(impossible[0]))
            continue
        reading = np.array([midnights[date] for date in dates]) + clocks
        if not any(np.array_equal(reading, other) for other in readings):
            readings.append(reading)

    if not readings:
        index = max(failures)
        if any(_midnight(dates[index], order) is not None for order in orders):
            cause = f"orders day and month differently from rows above, such as {quoted(dates[0])}"
            raise column.error(index, cause, _USE_ISO)
        raise column.error(index, "has no date" if is_clock(dates[index]) else "is not a date", _USE_ISO)
    readings = [reading for reading in readings if _is_unbroken(reading)] or readings
    if len(readings) == 1 or "." in dates[0]:  # dotted dates are day first wherever they are used
        return readings[0]
    index = int((readings[0] != readings[1]).argmax())
    one, other = (f"{datetime.fromtimestamp(reading[index], UTC):%d %B %Y}" for reading in readings[:2])
    raise column.error(index, f"could be {one} or {other}, and no other row tells which", _USE_ISO)


def _is_unbroken(seconds: NDArray[np.float64]) -> bool:
    """Whether rows less than a day apart run on through midnight. The wrong order jumps a month there."""
    steps = np.diff(np.sort(seconds))
    return bool(steps.min() < _DAY and steps.max() < 7 * _DAY)


def _midnight(text: str, order: str) -> float | None:
    """The Unix time at which a date begins, with `order` deciding only what the date leaves open."""
    if not (date := _DATE.fullmatch(text)):
        return None
    fields = [field.lower() for field in date.groups()]
    if fields[0] in _MONTHS:
        order = "mdy"
    elif len(fields[0]) == 4:
        order = "ymd"
    elif fields[1] in _MONTHS:
        order = "dmy"
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # the POSIX rule
    try:
        midnight = datetime(int(year), _MONTHS.get(month) or int(month), int(day), tzinfo=UTC)
    except ValueError:
        return None
    return midnight.timestamp() if 1900 <= midnight.year < 3000 else None
