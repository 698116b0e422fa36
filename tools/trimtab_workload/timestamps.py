"""Reads a column of times: calendar dates, Unix time, spreadsheet serial days or plain offsets.

The libraries read a date and a time of day. What one cell leaves open, such as whether the day or the month is first,
is settled here by the whole column, or refused. A time without a zone is UTC, whatever the machine's own zone.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
from dateutil import parser

from trimtab.forecasting.series import DAY, Floats
from trimtab_workload.csv_table import SAMPLE_ROWS, Column
from trimtab_workload.numerals import is_number, is_quantity, read_numbers

_USE_ISO = "write times like 2024-01-31 18:30:00, with any zone as an offset such as +01:00"

# Where a cell's date and time of day are, so that each distinct one is parsed once.
_FIELD = r"(\d{1,4}|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-/., ]+"
_DATE = re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?{_FIELD}{_FIELD}(\d{{1,4}})")
_ZONE = r"(?:z|utc|gmt)?(?:([-+][01]?\d)(?::?([0-5]\d))?)?(?: utc)?"
_CLOCK = re.compile(rf"(\d\d?(?::\d\d){{1,2}}|\d\d?(?= ?[ap]))(?:(?<=:..:..)[.,](\d+))? ?(?:([ap])\.?m\.?)? ?({_ZONE})")
_MOMENT = re.compile(rf"{_DATE.pattern}\.?(?:(?: at |[ t,_:]{{1,3}}){_CLOCK.pattern})?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T ]?([0-2]\d)([0-5]\d)([0-5]\d)?(Z|[-+][\d:]+)?)?")
_IN_ANY_ORDER = "%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",)

_UNIX_FLOOR = 1e8  # as Unix seconds this is 1973, and as an offset over three years
_SERIAL_DAYS = 20_000, 80_000  # 1954 to 2119
_SERIAL_UNIX_EPOCH = 25_569
_UNITS = {"ms|millis(econds?)?": 1e-3, "s|sec(ond)?s?": 1, "min(ute)?s?": 60, "h|h(ou)?rs?": 3600, "days?": DAY}


def is_date(cell: str) -> bool:
    """Whether the cell begins like a date. It may still be an impossible one."""
    return bool(_DATE.match(cell.lower()) or _COMPACT.fullmatch(cell)) and not is_quantity(cell)


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell.lower()))


def time_unit(name: str) -> float | None:
    """The seconds in the unit that a column's name gives, as in `elapsed_ms`."""
    words = " ".join(re.findall("[a-z]+", name.lower()))
    return next((size for unit, size in _UNITS.items() if re.search(rf"\b({unit})\b", words)), None)


def read_times(column: Column, *, plain_csv: bool) -> tuple[Floats, bool]:
    """Seconds, and whether they count from the Unix epoch."""
    if all(map(_COMPACT.fullmatch, column.cells)):
        column = column._replace(cells=[_COMPACT.sub(_punctuate, cell) for cell in column.cells])
    head = column.cells[:SAMPLE_ROWS]
    if 2 * sum(map(is_number, head)) > len(head):
        return _from_numbers(column, read_numbers(column, plain_csv=plain_csv))
    return _from_calendar(column), True


def _punctuate(compact: re.Match[str]) -> str:
    return "{}-{}-{} {}:{}:{}".format(*compact.groups("00")) + (compact[7] or "")


def _from_numbers(column: Column, numbers: Floats) -> tuple[Floats, bool]:
    unit = time_unit(column.name)
    if np.median(numbers) >= _UNIX_FLOOR and (unit is None or numbers.min() >= _UNIX_FLOOR):
        if all(len(cell) == 10 and cell[8:] < "24" and _COMPACT.fullmatch(cell[:8]) for cell in column.cells):
            raise column.error(0, "could be Unix seconds or a date and an hour", _USE_ISO)
        # Seconds, milliseconds, microseconds and nanoseconds each have their own three orders of magnitude.
        seconds = numbers / 1000 ** min(3, int(np.log10(np.median(numbers) / _UNIX_FLOOR) // 3))
        if (stray := (seconds < _UNIX_FLOOR) | (seconds >= 1000 * _UNIX_FLOOR)).any():
            raise column.error(int(stray.argmax()), "is not Unix time in the unit of the other rows", _USE_ISO)
        return seconds, True
    if unit is None and _SERIAL_DAYS[0] <= numbers.min() and numbers.max() <= _SERIAL_DAYS[1]:
        seconds = (numbers - _SERIAL_UNIX_EPOCH) * DAY
        # Long fractions that all come to whole seconds are times of day.
        if (numbers != numbers.round(3)).any() and np.abs(seconds - seconds.round()).max() < 0.05:
            return seconds.round(), True
        if np.median(np.abs(np.diff(numbers))) <= 31:  # no trace has rows more than a month apart
            cause = "could be a spreadsheet's day number or an offset in seconds"
            raise column.error(0, cause, "format the column as dates, or name it seconds")
    if (distant := np.abs(numbers) >= _UNIX_FLOOR * (1000 if unit else 1)).any():
        raise column.error(int(distant.argmax()), "is too large for an offset", _USE_ISO)
    return numbers * (unit or 1.0), False


def _from_calendar(column: Column) -> Floats:
    read_clock = cache(_read_clock)
    dates, clocks, zones = [], [], []
    for index, cell in enumerate(column.cells):
        if not (parts := _MOMENT.fullmatch(cell.lower())):
            raise column.error(index, "has no date" if is_clock(cell) else "is not a date and time", _USE_ISO)
        *date, digits, fraction, half, zone, hours, minutes = parts.groups("")
        try:
            clock = read_clock(digits or "0:00", half, f"{hours or '+0'}:{minutes or '00'}")
        except ValueError as error:
            raise column.error(index, "is not a date and time", _USE_ISO) from error
        dates.append(" ".join(date))
        clocks.append(clock.timestamp() + float(f"0.{fraction}"))
        zones.append(clock.utcoffset() if zone else None)
    if any(zones) and None in zones:
        raise column.error(zones.index(None), "has no time zone, unlike other rows", "add its offset")
    return _in_the_order_that_fits(column, dates, np.array(clocks))


def _read_clock(digits: str, half: str, offset: str) -> datetime:
    """That time on the first day of Unix time. Raises ValueError."""
    if digits in ("24:00", "24:00:00"):
        return _read_clock("0:00", half, offset) + timedelta(days=1)
    return parser.parse(f"1970-01-01 {digits} {half and half + 'm'} {offset}")


def _in_the_order_that_fits(column: Column, dates: list[str], clocks: Floats) -> Floats:
    """Add each clock to its date, in the one order of day, month and year that suits every row."""
    distinct = set(dates)
    orders: list[tuple[str, ...]] = [_DAY_FIRST, _MONTH_FIRST]
    if len({date[-2:] for date in distinct}) > 1:  # or no short year could ever be read as the last field
        orders.append(_YEAR_FIRST)
    tried: list[Floats] = []
    for order in orders:
        midnights = {date: _midnight(date, _IN_ANY_ORDER + order) for date in distinct}
        tried.append(np.array([midnights[date] for date in dates]) + clocks)
    readings = list({each.tobytes(): each for each in tried if not np.isnan(each).any()}.values())
    if not readings:
        index = int(np.isnan(tried).argmax(axis=1).max())
        cause = "is not a date" if np.isnan(tried)[:, index].all() else "orders day and month unlike the rows above"
        raise column.error(index, cause, _USE_ISO)
    readings = [reading for reading in readings if _is_unbroken(reading)] or readings
    if len(readings) == 1 or re.match(r"\D*\d+\.", column.cells[0]):  # dotted dates are day first everywhere
        return readings[0]
    index = int((readings[0] != readings[1]).argmax())
    one, other = (f"{datetime.fromtimestamp(reading[index], UTC):%d %B %Y}" for reading in readings[:2])
    raise column.error(index, f"could be {one} or {other}, and no other row tells which", _USE_ISO)


def _is_unbroken(seconds: Floats) -> bool:
    """Whether rows less than a day apart run on through midnight. The wrong order jumps a month there."""
    steps = np.diff(np.sort(seconds))
    return bool(steps.min() < DAY and steps.max() < 7 * DAY)


def _midnight(date: str, formats: tuple[str, ...]) -> float:
    """The Unix time at which a date begins, or NaN."""
    for each in formats:
        with suppress(ValueError):
            midnight = datetime.strptime(date, each).replace(tzinfo=UTC)
            return midnight.timestamp() if 1900 <= midnight.year < 3000 else np.nan
    return np.nan
