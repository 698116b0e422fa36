"""Each parser that we wrote, and what must hold for any bytes: it refuses them with an error, or they make sense."""

import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trimtab import scheduling
from trimtab.api import duration, quantity
from trimtab.api.game.ids import Ids
from trimtab.api.horizontal.fields import ReplicaCron
from trimtab.api.scrape import Scrape
from trimtab.api.selector_text import parse_selector, spell_selector
from trimtab.errors import InputError
from trimtab.messages.agents import Page
from trimtab.messages.subject import escape, unescape
from trimtab.metrics.pages.window import PageWindow
from trimtab.metrics.source import SourceError
from trimtab_gameserver.qualities.template import TemplateError, render
from trimtab_horizontal.cron import schedule_at
from trimtab_proxy.bodies import ChunkedBody, FramingError
from trimtab_proxy.heads import FIELDS_END, Fields, Request, RequestLine, Response
from trimtab_simulator.source.recording import records
from trimtab_workload.trace import read_trace

_NOW = datetime(2030, 3, 31, 0, 30, tzinfo=UTC)  # half an hour before Europe's clocks change
_FOLDER = tempfile.TemporaryDirectory()


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: tuple[bytes, ...]


TARGETS: dict[str, Target] = {}


def _target(*seeds):
    def register(check):
        encoded = (seed.read_bytes() if isinstance(seed, Path) else seed.encode() for seed in seeds)
        TARGETS[check.__name__] = Target(check, tuple(encoded))
        return check

    return register


def _text(content):
    return content.decode(errors="replace")


def _file(content):
    (path := Path(_FOLDER.name, "input")).write_bytes(content)
    return path


def _parsed(parse, content):
    try:
        return parse(_text(content))
    except ValueError:
        return None


@_target("1500m", "1.5Gi", "-12e-3", "+.5k", "9999999999E")
def quantities(content):
    if (value := _parsed(quantity.parse, content)) is not None and 0 <= value < 2**50:
        for resource, scale in (("cpu", 1000), ("memory", 1)):
            rounded = quantity.parse(quantity.spell(resource, quantity.units(resource, _text(content))))
            assert 0 <= (rounded - value) * scale < 1


@_target("1h30m", "20ms", ".5s", "2d3.25µs", "0")
def durations(content):
    if (seconds := _parsed(duration.seconds, content)) is not None:
        assert 0 <= seconds < math.inf
        assert seconds > 1e12 or math.isclose(
            duration.seconds(duration.spell(seconds)), seconds, rel_tol=0.006, abs_tol=1e-6
        )


@_target("app=web,tier in (a, b),!canary", "a.io/b!=c, d notin (),e==")
def selectors(content):
    if (selector := _parsed(parse_selector, content)) is not None:
        assert parse_selector(spell_selector(selector)) == selector


@_target("1,2,5-9,7 - 12", "0-2000000000")
def id_lists(content):
    if (ids := _parsed(Ids.parse, content)) is not None:
        assert Ids.parse(str(ids)) == ids == ~~ids
        assert all(first in ids and last + 1 not in ids for first, last in ids.runs)


@_target('{{if gt .Result "5"}}a{{else if eq .Result "x\\n"}}{{ .Result -}} {{- else}}c{{end}}')
def templates(content):
    """A result is never read as a template."""
    result = "{{\ud800}}"
    with suppress(TemplateError):
        assert render(_text(content), result).count(result) <= content.count(b".Result")


@_target("web.shop", "", "a b*>=2F/é")
def subjects(content):
    token = escape(_text(content))
    assert unescape(token) == _text(content)
    assert token.isascii()
    assert token.isprintable()
    assert not set(token) & set(" .*>")


@_target("0 9 * * 1-5", "*/15 2 ? JAN,mar sun", "@daily", "0 0 29 2 *")
def cron_expressions(content):
    with suppress(InputError):
        cron = ReplicaCron("window", _text(content), "0 17 * * *", 3, "Europe/Berlin")
        edge = schedule_at([cron], _NOW, "crons").next_edge
        assert edge is None or edge > _NOW


@_target(
    "timestamp,value\n2024-01-01T00:00:00Z,10\n2024-01-01T00:05:00+01:00,12.5\n2024-01-01T00:10:00Z,1e3\n",
    '\ufeffLoad\r\n\r\nZeit;Anfragen\r\n31.01.2024 23:50;"1.200,5"\r\n01.02.2024 00:00;7\r\n',
    "1700000000\t5\n1700000060\t\n1700000120\tNaN\n1700000180\t6\n",
    'day,time,n\n"Jan 3, 2024",11:00 PM,4\n"Jan 4, 2024",12:00 AM,5\n',
)
def traces(content):
    with suppress(InputError):
        trace = read_trace(_file(content))
        assert trace.seconds[0] == 0
        assert np.isfinite(trace.seconds).all()
        assert (np.diff(trace.seconds) > 0).all()
        assert np.isfinite(trace.values).all()
        assert (trace.values >= 0).all()


@_target(*map(Path, ("examples/simulator/snapshot.yaml", "examples/scheduling/cluster.yaml")))
def snapshots(content):
    with suppress(InputError):
        cluster = scheduling.load(_file(content))
        if len(cluster.pending) < 100:
            assert len(scheduling.simulate(cluster).pods) <= len(cluster.pending)


@_target('{"time":"2024-01-01T00:00:00+01:00","event":"Add","resource":{"kind":"Pod","metadata":{"name":"a"}}}\n')
def recordings(content):
    with suppress(InputError):
        assert all(record.time.tzinfo is UTC for record in records(_file(content)))


@_target(
    "POST /a?b=1 HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nX-Forwarded-For: a,\r\n b\r\n\r\n",
    "GET * HTTP/1.0\nTransfer-Encoding: gzip, chunked\nUpgrade: h2c\n\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\ngrpc-status: 14\r\n\r\n",
)
def http_heads(content):
    line, newline, rest = content.partition(b"\n")
    if not (end := FIELDS_END.search(rest)):
        return
    line, fields = line + newline, rest[: end.end()]
    with suppress(FramingError):
        response = Response.parse(line, fields)
        response.is_failure(response.body("GET"))
    with suppress(FramingError):
        request = Request(RequestLine.parse(line), Fields(fields))
        request.body()
        sent = request.forwarded_for("2001:db8::1").removeprefix(line)
        assert FIELDS_END.search(sent).end() == len(sent)
        additions = (b"X-Forwarded-For: 2001:db8::1\r\n", b", 2001:db8::1", b"2001:db8::1")
        assert fields in (sent.replace(addition, b"") for addition in additions)


@_target("3;a=b\r\nabc\r\n0\r\nSum: 1\r\n\r\nnext", "A\n0123456789\n00\n\n")
def chunked_bodies(content):
    def framed(size):
        body = ChunkedBody()
        with suppress(FramingError):
            return sum(body.take(content[at : at + size]) for at in range(0, len(content), size)), body.is_complete

    assert framed(1) == framed(7) == framed(len(content) + 1)


@_target(
    '# TYPE a_ms histogram\na_ms_bucket{code="500",le="5"} 1 # {t="}"} 2\na_ms_bucket{le="+Inf",code="500"} 3\n'
    'a_ms_sum{code="500",} 4e1 17\na_ms_count{code="500"} 3\nopen{path="\\"\\n"} 2\n# EOF\n',
    'a_ms_count 2\na_ms_sum 1\na_ms_bucket{le="0"} 1\n\f\na_ms_count 9\na_ms_sum 7\na_ms_bucket{le="0"} 5\n',
)
def metrics_pages(content):
    """A form feed parts one page from the next. How a page is cut into pieces makes no difference."""

    def samples(size):
        window, found = PageWindow(Page(Scrape(histogram="a_ms", in_flight="open"), "", 0.005, 90)), []
        for number, page in enumerate((b"", *content.split(b"\f"))):
            with suppress(SourceError):
                totals = window.blank()
                for at in range(0, len(page), size):
                    totals.feed(page[at : at + size])
                found.append(window.sample(totals, _NOW, 5 * number))
        return found

    assert samples(7) == samples(len(content) + 1)
    for sample in samples(7):
        assert 0 <= (sample.error_rate or 0) <= sample.throughput < math.inf
        assert 0 <= sample.response_time < math.inf
        assert 0 <= sample.percentile_time < math.inf
