import contextlib
import csv
import io
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.errors import InputError
from trimtab_workload import csv_table
from trimtab_workload.trace import Trace, read_trace

START = datetime(2024, 1, 31, 23, 59, tzinfo=UTC)
A, B, C = "2024-01-31 23:59:00", "2024-02-01 00:00:00", "2024-02-01 00:01:00"
ROWS = f"{A},10\n{B},1250.5\n{C},0\n"
CLEAN = f"timestamp,value\n{ROWS}"


@pytest.fixture(scope="module")
def file(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("traces") / "load.csv"


def read(file: Path, content: str | bytes) -> Trace:
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_trace(file)


def with_times(*times: str, name: str = "timestamp") -> str:
    return f"{name};value\n" + "".join(f"{time};7\n" for time in times)


def with_values(*values: str, delimiter: str = ";") -> str:
    rows = (f'{second}{delimiter}"{value}"\n' for second, value in enumerate(values))
    return f"timestamp{delimiter}value\n" + "".join(rows)


def cases(names: str, table: dict) -> pytest.MarkDecorator:
    return pytest.mark.parametrize(names, table.values(), ids=list(table))


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "cp1252": f"Période,Requêtes\n{ROWS}".encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": f"Load, by minute\nDate,2024-02-02\nRows,3\n,\n{CLEAN}",
    "a title and no header": f"Load report\n{ROWS}",
    "units under the header": f"timestamp,value\nUTC,req/s\n{ROWS}",
    "blank rows and columns": CLEAN.replace("\n", ",,\n  \n,,,\n"),
    "quotes and padding": f'"timestamp" , "value"\n "{A}" , "10" \n{B} ,"1,250.5"\n{C},\t0',
    "no header": ROWS,
    "other names, value first": f"Requests,When\n10,{A}\n1250.5,{B}\n0,{C}\n",
    "a number for a name": f"Time,200\n{ROWS}",
    "notes": f'time,rps,note\n{A},10,"a;b\nc"\n{B},1250.5\n{C},0,ok\n',
    "a date in a note": f"time,rps,note\n{A},10\n{B},1250.5,2024-02-02 was the fix\n{C},0\n",
    "other numbers beside value": f"timestamp,errors,VALUE\n{A},1,10\n{B},2,1250.5\n{C},3,0\n",
    "a data frame's index": f",time,rps\n0,{A},10\n1,{B},1250.5\n2,{C},0\n",
    "date and time apart": "date,time,rps\n" + ROWS.replace(" ", ","),
    "Unix time second, no header": "10,1706745540\n1250.5,1706745600\n0,1706745660\n",
    "Grafana, series joined by time": f'sep=,\r\n"Time","sum(rate(http_total{{job=""a,b""}}[5m]))"\r\n{ROWS}',
    "Grafana, series as rows": "Series;Time;Value\n"
    + "".join(f"web;{row}\n" for row in ROWS.replace(",", ";").splitlines()),
    "Grafana, formatted": f'"Time","web"\n{A},10 req/s\n{B},1.2505K req/s\n{C},0 req/s\n',
    "newest first": f"{C},0\n{B},1250.5\n{A},10\n",
    "two files joined": f"timestamp,value\n{A},10\ntimestamp,value\n{B},1250.5\n{C},0\n",
}


@cases("content", SAME_AS_CLEAN)
def test_layouts(file: Path, content: str | bytes) -> None:
    trace = read(file, content)
    assert trace.seconds.tolist() == [0, 60, 120]
    assert trace.values.tolist() == [10, 1250.5, 0]
    assert (trace.start, trace.warnings) == (START, ())


A_MINUTE_FROM_START = {
    "ISO with Z": ("2024-01-31T23:59:00Z", "2024-02-01T00:00:00.000Z"),
    "ISO with offsets": ("2024-02-01T05:29:00+05:30", "2024-01-31T19:00:00-0500"),
    "ISO without punctuation": ("20240131T235900Z", "20240201T000000Z"),
    "digits only": ("202401312359", "202402010000"),
    "Unix seconds": ("1706745540", "1706745600"),
    "Unix milliseconds": ("1706745540000", "1706745600000"),
    "Unix nanoseconds": ("1706745540000000000", "1706745600000000000"),
    "spreadsheet days": ("45322,9993055556", "45323"),
    "day first": ("31/01/2024 23:59", "01/02/2024 00:00"),
    "month first, 12-hour clock": ("1/31/2024 11:59 PM", "2/1/2024 12:00 AM"),
    "short years": ("31/01/24 23:59", "01/02/24 00:00"),
    "short years first": ("24/01/31 23:59", "24/02/01 00:00"),
    "midnight as 24:00": ("2024-01-31 23:59", "2024-01-31 24:00"),
    "offsets from GMT": ("2024-02-01 05:29 GMT+530", "2024-02-01 01:00:00 +0100 UTC"),
    "midnight left out": ("2024/01/31 23:59", "2024/02/01"),
    "month names": ("31-Jan-2024 23:59", "February 1st, 2024 at 12 a.m."),
    "HTTP dates": ("Wed, 31 Jan 2024 23:59:00 GMT", "Thu, 01 Feb 2024 00:00:00 GMT"),
    "access log dates": ("31/Jan/2024:18:59:00 -0500", "31/Jan/2024:19:00:00 -0500"),
}


@cases("times", A_MINUTE_FROM_START)
def test_time_formats(file: Path, times: tuple[str, str]) -> None:
    trace = read(file, with_times(*times))
    assert (trace.start, trace.seconds.tolist()) == (START, [0, 60])


DECIDED_BY_THE_COLUMN = {
    "days follow each other": (("01/02/2024 23:59", "02/02/2024 00:00", "02/02/2024 00:01"), (2, 1)),
    "likewise, month first": (("01/02/2024 23:59", "01/03/2024 00:00", "01/03/2024 00:01"), (1, 2)),
    "a later day is above 12": (("01/02/2024", "13/02/2024"), (2, 1)),
    "dots put the day first": (("01.02.2024 10:00", "01.02.2024 10:01"), (2, 1)),
    "both orders agree": (("02/02/2024 10:00", "02/02/2024 10:01"), (2, 2)),
}


@cases("times,month_and_day", DECIDED_BY_THE_COLUMN)
def test_day_and_month(file: Path, times: tuple[str, ...], month_and_day: tuple[int, int]) -> None:
    start = read(file, with_times(*times)).start
    assert (start.month, start.day) == month_and_day


OFFSETS = {
    "seconds": (with_times("0", "0.5", "5", "10"), [0, 0.5, 5, 10]),
    "decimal commas, no header": ("0,5;1,5\n1,5;2,5\n", [0, 1]),
    "rebased": (with_times("100", "160"), [0, 60]),
    "a unit in the name": (with_times("0", "250", name="elapsed_ms"), [0, 0.25]),
    "a unit for a name": ("rps,minute\n9,0\n5,2\n", [0, 120]),
    "a unit under the name": ("time,value\nmin,req/s\n0,9\n2,5\n", [0, 120]),
    "named, so not spreadsheet days": (with_times("45322", "45323", name="seconds"), [0, 1]),
}


@cases("content,seconds", OFFSETS)
def test_offsets(file: Path, content: str, seconds: list[float]) -> None:
    trace = read(file, content)
    assert (trace.start, trace.seconds.tolist()) == (None, seconds)


NUMBERS = {
    "plain CSV has decimal points": (with_values("1.234", "5.678", delimiter=","), [1.234, 5.678]),
    "a decimal comma elsewhere": (with_values("1.234", "2,5"), [1234, 2.5]),
    "a short fraction elsewhere": (with_values("1,234", "2,5"), [1.234, 2.5]),
    "a leading zero": (with_values("1,234", "0,125"), [1.234, 0.125]),
    "millions": (with_values("1,234", "1,234,567"), [1234, 1234567]),
    "neither padded nor trimmed": (with_values("980", "1.250"), [980, 1250]),
    "spaces and apostrophes": (with_values("1\N{NO-BREAK SPACE}234,5", "2'000"), [1234.5, 2000]),
    "Grafana's rates": (with_values("980 req/s", "1.25K req/s", "0"), [980, 1250, 0]),
    "Grafana's short form": (with_values("980", "1.25 K", "2 Mil"), [980, 1250, 2e6]),
    "thousands with a unit": (with_values("1,250.5 req/s", "2,000.5 req/s"), [1250.5, 2000.5]),
    "bytes": (with_values("512 B", "1.5 KiB", "2 MB", "1 kB"), [512, 1536, 2e6, 1000]),
    "percentages": (with_values("45%", "7,5 %"), [45, 7.5]),
    "exponents": (with_values("1.5E+03", "2e-1"), [1500, 0.2]),
}


@cases("content,values", NUMBERS)
def test_numbers(file: Path, content: str, values: list[float]) -> None:
    assert read(file, content).values.tolist() == values


WARNINGS = {
    "empty values": (f"{A},\n{B},1\n{C},2\n{C}\n", "line 1: skipped a row with no value, and 1 more like it"),
    "a long empty start": (
        f"{A},\n" * 300 + f"{B},1\n{C},2\n",
        "line 1: skipped a row with no value, and 299 more like it",
    ),
    "words for no value": (
        f"{A},NaN\n{A},null\n{B},1\n{B},undefined\n{C},2\n",
        "line 1: skipped a row with no value, and 2 more like it",
    ),
    "a row twice": (
        f"{A},1\n{A},1\n{B},2\n",
        f"line 2: '{A}' is the same time as line 1; kept one row for each time, 1 fewer in all",
    ),
    "a time with two values": (
        f"{A},1\n{B},1\n{B},3\n",
        f"line 3: '{B}' is the same time as line 2; took the mean of the rows for each time, 1 fewer in all",
    ),
    "a total": (f"{A},1\n{B},2\nTotal,3\n", "line 3: skipped a row with a comment or a total"),
    "a comment": (f"{A},1\n# deploy\n{B},2\n", "line 2: skipped a row with a comment or a total"),
}


@cases("content,warning", WARNINGS)
def test_skipped_rows_are_reported(file: Path, content: str, warning: str) -> None:
    trace = read(file, content)
    assert (trace.values.tolist(), trace.warnings) == ([1, 2], (f"{file}: {warning}",))


def test_a_column_is_chosen_by_name(file: Path) -> None:
    file.write_text(f"Time,value,GET /\n{A},1,5\n{B},2,\n{C},3,7\n")
    assert read_trace(file, "get /").values.tolist() == [5, 7]
    with pytest.raises(InputError, match="line 1: no column is named 'put'; choose from 'Time', 'value', 'GET /'"):
        read_trace(file, "put")


def test_shuffled_rows_are_sorted_and_reported(file: Path) -> None:
    trace = read(file, f"{A},1\n{C},3\n{B},2\n")
    assert trace.values.tolist() == [1, 2, 3]
    assert trace.warnings == (f"{file}: line 3: rows are out of order; sorted them by time",)


@pytest.mark.parametrize("unit", ["req/m", "ops/min", "rpm"])
def test_rates_per_minute_are_read_per_second(file: Path, unit: str) -> None:
    trace = read(file, with_values(f"120 {unit}", f"1.5K {unit}", "0"))
    assert (trace.values.tolist(), len(trace.warnings)) == ([2, 25, 0], 1)


COUNTED = [20 * step for step in range(12)] + [20, 40]  # 2 a second, through a restart
COUNTERS = {
    "a counter": ("hits_total", COUNTED, [2] * 13),
    "a sum of counters": ("sum(latency_count{job=web})", COUNTED, [2] * 13),
    "a rate that rises": ("rate(hits_total[5m])", COUNTED, COUNTED),
    "a ramp": ("value", COUNTED, COUNTED),
    "a count for each row": ("request_count", [5, 9, 7] * 5, [5, 9, 7] * 5),
}


@cases("name,values,load", COUNTERS)
def test_a_counter_gives_its_rate(file: Path, name: str, values: list[int], load: list[int]) -> None:
    rows = "".join(f"{10 * step},{value}\n" for step, value in enumerate(values))
    assert read(file, f"time,{name}\n{rows}").values.tolist() == load


def labelled(name: str, labels: list[str], times: list[int]) -> str:
    return f"time,{name},value\n" + "".join(f"{time},{label},7\n" for time, label in zip(times, labels, strict=True))


ONE_SERIES = {
    "a pod that is replaced": labelled("pod", ["a"] * 20 + ["b"] * 20, list(range(40))),
    "working days": labelled("weekday", list("MTWRF") * 8, [day for day in range(56) if day % 7 < 5]),
    "a status": labelled("status", ["ok", "ok", "slow", "ok"] * 10, list(range(40))),
}


@cases("content", ONE_SERIES)
def test_labels_of_one_series_are_notes(file: Path, content: str) -> None:
    assert read(file, content).values.tolist() == [7] * 40


def range_reply(directory: Path, *series: list) -> Path:
    result = [{"metric": {"pod": str(number)}, "values": values} for number, values in enumerate(series)]
    reply = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    (path := directory / "load.json").write_text(json.dumps(reply))
    return path


def test_the_series_of_a_prometheus_reply_are_summed(tmp_path: Path) -> None:
    at = START.timestamp()
    trace = read_trace(
        range_reply(tmp_path, [[at, "1"], [at + 60, "2.5"]], [[at, "NaN"], [at + 60, "4"], [at + 120, "5"]])
    )
    assert (trace.start, trace.seconds.tolist(), trace.values.tolist()) == (START, [0, 60, 120], [1, 6.5, 5])


BAD_REPLIES = {
    "no series": ([], "at least two samples"),
    "infinite": ([[[0, "1"], [60, "+Inf"]]], r"data.result\[0\]: a value is negative or infinite"),
    "text": ([[[0, "many"]]], "a value is not a number"),
    "backwards": ([[[60, "1"], [0, "1"]]], "its times do not rise"),
}


@cases("series,message", BAD_REPLIES)
def test_a_bad_prometheus_reply_is_refused(tmp_path: Path, series: list, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read_trace(range_reply(tmp_path, *series))


def test_a_column_is_chosen_among_thousands(file: Path) -> None:
    names, cells = ",".join(f"pod-{number}" for number in range(20_000)), ",".join(map(str, range(20_000)))
    file.write_text(f"time,{names}\n{A},{cells}\n{B},{cells}\n")
    assert read_trace(file, "pod-12345").values.tolist() == [12345, 12345]


REFUSED = {
    "a series that begins late": (
        "time,old,new\n" + "".join(f"{row},5,NaN\n" for row in range(300)) + "300,,5\n",
        "line 1: 'old' or 'new' could be the value",
    ),
    "pods in turn": (
        labelled("pod", ["a", "b"] * 4, list(range(8))),
        "line 2: the rows are 2 series, told apart by the column 'pod'",
    ),
    "series with times of their own": (
        labelled("zone", ["a", "b"] * 4, [0, 3, 60, 63, 120, 123, 180, 183]),
        "line 2: the rows are 2 series, told apart by the column 'zone'",
    ),
    "empty": ("", "the file is empty"),
    "binary": (b"PK\x03\x04\x14\x00", "this is not a text file"),
    "only a header": ("timestamp,value\n", "line 1: no row has both a time and a number"),
    "one column": ("value\n1\n2\n", "line 2: no row has both a time and a number"),
    "one row": (f"{A},1\n", "a trace needs at least two rows with a value, and this has 1"),
    "negative": (with_values("1", "-2"), "line 3: '-2' is negative"),
    "a spreadsheet's error": (with_values("1", "#DIV/0!"), "line 3: '#DIV/0!' is not a number"),
    "two units": (with_values("1 req/s", "2 req/s", "3 req/m"), "line 4: '3 req/m' has another unit"),
    "a share among numbers": (with_values("0.4", "0.5", "60%"), "line 4: '60%' has another unit"),
    "infinity": (with_values("inf", "1"), "line 2: 'inf' is not a number"),
    "overflow": (with_values("1", "1e999"), "line 3: '1e999' is too large"),
    "a damaged first value": (f"{A},about 5\n{B},1\n{C},2\n", "line 1: 'about 5' is not a number"),
    "a damaged first row with a T": (f"2024-01-31T23:59,x\n{B},1\n{C},2\n", "line 1: 'x' is not a number"),
    "a damaged first offset": (with_times("#REF!", "0.5", "5"), "line 2: '#REF!' is not a number"),
    "a damaged first time": (f"time,value\nsoon,5\n{B},1\n{C},2\n", "line 2: 'soon' is not a date"),
    "thousands or decimals": (with_values("1,234", "5,678"), "line 2: '1,234' could be 1234 or 1.234"),
    "two decimal marks": (with_values("1.5", "2,5"), "line 3: '2,5' has another decimal mark"),
    "a comma outside quotes": (f"time,rps\n{A},999\n{B},1,234\n", "line 3: '1,234' could be one number"),
    "two delimiters": (f"{A},1\n{B};2\n{C},3\n", f"line 2: '{B};2' has another delimiter"),
    "an open quote in a long file": (f'{A},1\n{B},"2\n' + f"{C},3\n" * 9000, "line 2: a quote is not closed"),
    "an open quote": (f'{A},1\n{B},2,"oops\n{C},3\n', "line 2: a quote is not closed"),
    "two value columns": (f"time,get,put\n{A},1,2\n{B},3,4\n", "line 1: 'get' or 'put' could be the value"),
    "two time columns": (f"from,to,n\n{A},{B},1\n{B},{C},2\n", "line 1: 'from' or 'to' could be the time"),
    "one time only": (with_times(A, A), f"line 3: '{A}' is the same time as line 2"),
    "two series in one column": (f"{A},1\n{B},2\n{A},3\n{B},4\n", f"line 3: '{A}' is the same time as line 1"),
    "day or month": (
        with_times("01/02/2024 10:00", "01/02/2024 10:01"),
        "line 2: '01/02/2024 10:00' could be 01 February 2024 or 02 January 2024",
    ),
    "daily or monthly": (with_times("01/01/2024", "02/01/2024"), "line 3: '02/01/2024' could be 02 January"),
    "both date orders": (with_times("31/01/2024", "02/13/2024"), "line 3: '02/13/2024' orders day and month"),
    "no such day": (with_times(A, "2024-02-30"), "line 3: '2024-02-30' is not a date"),
    "no such hour": (with_times(A, "2024-02-01 25:00"), "line 3: '2024-02-01 25:00' is not a date and time"),
    "no date": (with_times("10:00:00", "10:01:00"), "line 2: '10:00:00' has no date"),
    "a zone's name": (with_times(f"{A} CST", f"{B} CST"), f"line 2: '{A} CST' is not a date and time"),
    "a zone on some rows": (with_times(f"{A}+01:00", B), f"line 3: '{B}' has no time zone"),
    "days or seconds": (with_times("45322", "45323"), "line 2: '45322' could be a spreadsheet's day"),
    "hours or Unix time": (with_times("2024013122", "2024013123"), "line 2: '2024013122' could be Unix"),
    "two Unix units": (with_times("1706745540", "1706745600", "1706745660000"), "line 4: '1706745660000'"),
    "offsets in no order": (with_times("0", "9", "5", "12"), "line 4: '5' is out of order"),
}


@cases("content,message", REFUSED)
def test_refusals(file: Path, content: str | bytes, message: str) -> None:
    with pytest.raises(InputError) as refusal:
        read(file, content)
    assert str(refusal.value).startswith(f"{file}: {message}")
    assert refusal.value.remedy


@cases("name,cause", {"missing": ("absent.csv", "no such file"), "a directory": (".", "is a directory")})
def test_unreadable_paths(tmp_path: Path, name: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read_trace(tmp_path / name)


@cases("limit,cause", {"bytes": ("MAX_BYTES", "larger than"), "lines": ("MAX_LINES", "more than 3 lines")})
def test_limits(file: Path, monkeypatch: pytest.MonkeyPatch, limit: str, cause: str) -> None:
    monkeypatch.setattr(csv_table, limit, 3)
    with pytest.raises(InputError, match=cause):
        read(file, CLEAN)


def every_ten_seconds(*values: float) -> Trace:
    return Trace(10.0 * np.arange(len(values)), np.array(values, dtype=float), START)


def test_at_interpolates_and_clamps() -> None:
    trace = every_ten_seconds(2, 4, 8)
    assert [trace.at(second) for second in (-5, 5, 10, 15, 99)] == [2, 3, 4, 6, 8]


BUSIEST = {
    "centres on the peak": ((0, 2, 8, 4, 0), 10, (15, [0, 5, 10], [5, 8, 6])),
    "shifts away from the start": ((8, 4, 2, 0), 20, (0, [0, 10, 20], [8, 4, 2])),
    "shifts away from the end": ((0, 2, 4, 8), 15, (15, [0, 5, 15], [3, 4, 8])),
    "keeps a shorter trace whole": ((1, 2), 60, (0, [0, 10], [1, 2])),
}


@cases("values,span,expected", BUSIEST)
def test_busiest(values: tuple[float, ...], span: float, expected: tuple) -> None:
    stretch = every_ten_seconds(*values).busiest(span)
    begin = (stretch.start - START).total_seconds()
    assert (begin, stretch.seconds.tolist(), stretch.values.tolist()) == expected


@settings(derandomize=True, deadline=None, database=None)
@given(
    rows=st.dictionaries(st.integers(1, 10**7), st.integers(0, 10**9), min_size=1, max_size=20),
    time_format=st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    header=st.sampled_from([[], ["timestamp", "value"], ["Début", "Requêtes"]]),
    newest_first=st.booleans(),
)
def test_any_dialect_reads_back(file, rows, time_format, marks, delimiter, encoding, header, newest_first):
    points = [(0, 1.5), *sorted((second, cents / 100) for second, cents in rows.items())]
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
    writer.writerow(header)
    for second, value in sorted(points, reverse=newest_first):
        time = (START + timedelta(seconds=second)).strftime(time_format)
        writer.writerow([time, f"{value:,.2f}".translate(str.maketrans(",.", marks))])

    trace = read(file, text.getvalue().encode(encoding))
    assert (trace.start, list(zip(trace.seconds, trace.values, strict=True))) == (START, points)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    content=st.sampled_from([CLEAN, *(content for content, _ in OFFSETS.values())]),
    at=st.integers(0, len(CLEAN)),
    removed=st.integers(0, 10),
    inserted=st.text('019,;.:/-+e" \nTZ#', max_size=10),
)
def test_a_damaged_file_is_refused_or_valid(file, content, at, removed, inserted):
    with contextlib.suppress(InputError):
        trace = read(file, content[:at] + inserted + content[at + removed :])
        assert trace.seconds[0] == 0
        assert (np.diff(trace.seconds) > 0).all()
        assert (np.isfinite(trace.values) & (trace.values >= 0)).all()


PUBLIC_TRACES = {
    "worldcup98": (50_400, 60, 225_138),
    "nasa_http": (38_880, 60, 405),
    "service_daily": (23_040, 60, 939.5),
    "nyc_taxi": (10_320, 1800, 39_197),
    "tweets_aapl": (15_902, 300, 13_479),
    "elb_requests": (4_040, 300, 656),
}


@pytest.mark.parametrize("name", PUBLIC_TRACES)
def test_public_traces(name: str) -> None:
    path = Path(__file__).resolve().parents[3] / "shared" / "data" / "load" / f"{name}.csv"
    if not path.exists():
        pytest.skip("the public traces are not part of the repository")
    rows, step, peak = PUBLIC_TRACES[name]
    trace = read_trace(path)
    assert np.array_equal(trace.seconds, step * np.arange(rows))
    assert (trace.values.max(), trace.warnings) == (pytest.approx(peak, abs=0.05), ())
