"""One setting for every load. Fewer refits than `--evaluate` makes keep this quick."""

import numpy as np
import pytest

from benchmarks.forecasting import traces
from benchmarks.forecasting.shapes import SHAPES, shape
from trimtab.forecasting import evaluation
from trimtab.forecasting.series import HOUR

BEST_NAIVE = {
    "worldcup98": 8920.04,
    "nasa_http": 16.49,
    "service_daily": 29.50,
    "nyc_taxi": 1447.18,
    "tweets_aapl": 100.69,
    "elb_requests": 54.08,
}
# Nothing beats the latest value on the first two, and the third's noise is mostly new.
HARD = {"random walk": 1.05, "steps, no season": 1.1, "noise that grows": 1.0}


def test_the_public_traces_an_hour_ahead(monkeypatch):
    if not traces.PUBLIC.exists():
        pytest.skip("the public traces are not part of the repository")
    monkeypatch.setattr(evaluation, "_MOST_FITS", 6)
    scores = {name: evaluation.evaluate(series, HOUR) for name, series in traces.read([]).items()}
    assert {name: round(each.naive_mae, 2) for name, each in scores.items()} == BEST_NAIVE
    ratios = [each.mae / each.naive_mae for each in scores.values()]
    assert traces.geometric_mean(ratios) <= 0.70
    assert max(ratios) <= 0.90
    assert [each.coverage for each in scores.values()] == pytest.approx([0.95] * 6, abs=0.03)


def test_the_two_later_traces_an_hour_ahead():
    if not (paths := sorted(traces.PUBLIC.with_name("unseen").glob("*.csv"))):
        pytest.skip("the public traces are not part of the repository")
    scores = [evaluation.evaluate(series, HOUR) for series in traces.read(paths).values()]
    assert max(each.mae / each.naive_mae for each in scores) <= 1


def test_synthetic_shapes_an_hour_ahead(monkeypatch):
    monkeypatch.setattr(evaluation, "_MOST_FITS", 2)
    scores = {name: evaluation.evaluate(shape(name, seed=7), HOUR) for name in SHAPES}
    ratios = {name: each.mae / each.naive_mae for name, each in scores.items()}
    assert {name: ratio for name, ratio in ratios.items() if ratio > HARD.get(name, 0.9)} == {}
    assert np.mean([each.coverage for each in scores.values()]) == pytest.approx(0.95, abs=0.02)
