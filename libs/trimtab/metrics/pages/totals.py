"""The counters of one page, gathered as it arrives. No I/O."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto

from trimtab.metrics.pages.exposition import LinePicker, labels_in, number
from trimtab.metrics.pages.presets import Recipe
from trimtab.metrics.pages.roles import Role, Roles, Verdict
from trimtab.metrics.source import MalformedError, OversizeError

_MOST_LINES = 50_000  # of the metrics that are read
_MOST_SERIES = 5000
_MOST_EDGES = 500
_SMALLEST, _LARGEST = 1e-30, 1e30  # between which no quotient overflows
_START_TIME = "process_start_time_seconds"
_COUNTED = (Role.SERVED, Role.PROBED)


class _Part(Enum):
    COUNT = auto()
    SUM = auto()
    BUCKET = auto()
    RESPONSES = auto()
    IN_FLIGHT = auto()
    START_TIME = auto()


@dataclass(slots=True)
class Series:
    verdict: Verdict
    count: float | None = None
    sum: float | None = None
    buckets: dict[float, float] = field(default_factory=dict)  # requests up to each edge, in the page's unit


class Totals:
    """Feed it a page, then `finish`. Both raise MalformedError."""

    def __init__(self, recipe: Recipe, roles: Roles, known: dict[int, Verdict], *, with_buckets: bool) -> None:
        """`known` is the last page's `verdicts`, which saves reading the same labels again."""
        self._recipe, self._roles, self._known = recipe, roles, known
        ends = {"count": _Part.COUNT, "sum": _Part.SUM} | ({"bucket": _Part.BUCKET} if with_buckets else {})
        parts = {f"{name}_{end}": (name, part) for name in recipe.histograms for end, part in ends.items()}
        parts |= {name: (name, _Part.IN_FLIGHT) for name in recipe.in_flight}
        parts |= {recipe.responses: (recipe.responses, _Part.RESPONSES)} if recipe.responses else {}
        parts[_START_TIME] = _START_TIME, _Part.START_TIME
        self._parts = {name.encode(): each for name, each in parts.items()}
        self._picker, self._lines = LinePicker(parts), 0
        self._metrics: defaultdict[str, dict[int, Series]] = defaultdict(dict)
        self._edges: dict[bytes, float] = {}
        self.verdicts: dict[int, Verdict] = {}  # by the hash of a metric's name and its labels' text
        self.started_at = 0.0

    def feed(self, piece: bytes) -> None:
        last, series = None, None  # a series' buckets follow one another
        for name, labels, edge, value in self._picker.feed(piece):
            metric, part = self._parts[name]
            self._lines += 1
            if self._lines > _MOST_LINES:
                raise OversizeError(f"the page has more than {_MOST_LINES:,} lines of {metric}")
            if part is _Part.START_TIME:
                self.started_at = value if math.isfinite(value) else 0
                continue
            if series is None or last != (metric, labels):
                last, series = (metric, labels), self._series(metric, labels)
            if part is _Part.IN_FLIGHT:  # a gauge that several threads move can be under zero for a moment
                value = max(value, 0)
            if not 0 <= value < _LARGEST:
                raise MalformedError(f"the page is malformed: {name.decode()} is negative, too large or not a number")
            value = value if value > _SMALLEST else 0
            if part is _Part.BUCKET:
                upper = self._edges.get(edge) or self._edge(edge, name)
                series.buckets[upper] = series.buckets.get(upper, 0) + value
            elif part is _Part.SUM:
                series.sum = (series.sum or 0) + value
            else:
                series.count = (series.count or 0) + value

    def finish(self) -> None:
        self.feed(b"\n")
        for each in self._metrics[self.histogram].values():
            if each.count is None or each.sum is None:
                raise MalformedError(f"the page is malformed: a series of {self.histogram} lacks its _count or _sum")
            if each.buckets:
                each.buckets.setdefault(math.inf, each.count)

    @property
    def histogram(self) -> str:
        """Empty if the page has none of the recipe's."""
        return self._first_of(self._recipe.histograms)

    @property
    def has_included_series(self) -> bool:
        return any(each.verdict.role is not Role.FOREIGN for each in self._metrics[self.histogram].values())

    def counted(self, metric: str) -> list[Series]:
        return [each for each in self._metrics[metric].values() if each.verdict.role in _COUNTED]

    @property
    def in_flight(self) -> float | None:
        """Without the request for this very page, if the pod counts those and its gauge cannot tell them apart."""
        if not (gauge := self._first_of(self._recipe.in_flight)):
            return None
        counted = self.counted(gauge)
        counts_scrapes = any(each.verdict.role is Role.SCRAPE for each in self._metrics[self.histogram].values())
        has_ours = counts_scrapes and not any(each.verdict.has_route for each in self._metrics[gauge].values())
        return max(sum(each.count or 0 for each in counted) - (1 if has_ours else 0), 0)

    def _first_of(self, names: tuple[str, ...]) -> str:
        return next((name for name in names if self._metrics[name]), "")

    def _series(self, metric: str, labels: bytes) -> Series:
        key = hash((metric, labels.rstrip(b", \t")))
        verdict = self.verdicts.get(key) or self._known.get(key)
        if verdict is None:
            verdict = self._roles.judge(labels_in(labels), of_histogram=metric in self._recipe.histograms)
        self.verdicts[key] = verdict
        if len(self.verdicts) > _MOST_SERIES:
            raise OversizeError(f"the page has more than {_MOST_SERIES:,} series of {metric}")
        found = self._metrics[metric]
        return found.get(verdict.series) or found.setdefault(verdict.series, Series(verdict))

    def _edge(self, text: bytes, name: bytes) -> float:
        edge = self._edges[text] = number(text, name)
        if not (abs(edge) < _LARGEST or edge == math.inf):
            raise MalformedError(f"the page is malformed: an edge of {name.decode()} is not a time")
        if len(self._edges) > _MOST_EDGES:
            raise OversizeError(f"the page has more than {_MOST_EDGES} edges of {name.decode()}")
        return edge
