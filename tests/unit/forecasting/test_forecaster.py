import copy
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.forecasting.shapes import MONDAY, shape
from trimtab.forecasting.evaluation import evaluate, replay
from trimtab.forecasting.forecaster import Forecaster
from trimtab.forecasting.seasons import find_seasons
from trimtab.forecasting.series import DAY, HOUR, WEEK, NoDataError, Series
from trimtab.forecasting.wall_clock import local_times

pytestmark = pytest.mark.filterwarnings("error")

STEP = 900
TIMES = MONDAY + np.arange(0, 10 * DAY, STEP)


def wave(times):
    return 200 - 100 * np.cos(2 * np.pi * times / DAY)


def series(values, step=STEP):
    return Series(MONDAY, step, np.asarray(values, dtype=float))


def noisy(values, size=0.02, seed=0):
    return values * (1 + size * np.random.default_rng(seed).normal(size=len(values)))


def replayed(load, horizon=HOUR, quantile=0.95):
    """The last fifth and its forecasts, from a single fit."""
    first = len(load.values) * 4 // 5
    return load.values[first:], replay(load, load.steps_in(horizon), [first, len(load.values)], quantile, None)


@pytest.fixture(scope="module")
def fitted():
    return Forecaster(series(noisy(wave(TIMES))), 2 * HOUR)


GRIDS = {
    "unsorted": ([120, 0, 60], [3, 1, 2], (0, 60, [1, 2, 3])),
    "a hole": ([0, 60, 180, 240], [1, 2, 4, 5], (0, 60, [1, 2, np.nan, 4, 5])),
    "repeats": ([0, 60, 60, 120], [1, 2, 4, 5], (0, 60, [1, 3, 5])),
    "jitter": ([0.4, 59.7, 120.3, 180], [1, 2, 3, 4], (0, 60, [1, 2, 3, 4])),
    "no loads": ([0, 60, 120, 180, 240], [1, -1, np.inf, 0, 2], (0, 60, [1, np.nan, np.nan, 0, 2])),
}


@pytest.mark.parametrize(("times", "values", "expected"), GRIDS.values(), ids=list(GRIDS))
def test_samples_are_put_on_a_grid(times, values, expected):
    found = Series.of(times, values)
    np.testing.assert_equal((found.start, found.step, found.values), expected)


SEASONS = {
    "office hours": (DAY, WEEK),
    "7-minute steps": (DAY, WEEK),
    "gaps": (DAY, WEEK),
    "outliers": (DAY, WEEK),
    "level shifts": (DAY,),
    "mostly zeros": (DAY,),
    "three days at 15 s": (DAY,),
    "hourly job": (HOUR, DAY),
    "100-minute cycle": (6000,),
    "white noise": (),
    "random walk": (),
    "steps, no season": (),
}


@pytest.mark.parametrize("name", SEASONS)
def test_seasons(name):
    assert find_seasons(shape(name)) == SEASONS[name]


@pytest.mark.parametrize("horizon", [300, HOUR, DAY, 1.5 * DAY])
def test_changing_the_future_changes_no_forecast(horizon):
    load = shape("gaps")
    length, lead = len(load.values), load.steps_in(horizon)
    edges = [length - 1000, length - 500, length]
    before = replay(load, lead, edges, 0.95, ZoneInfo("Europe/Paris"))
    for row in (0, 499, 700):  # at a fit, just before one, and between two
        changed = load.values.copy()
        future = changed[edges[0] + row - lead + 1 :]
        future[:] = np.random.default_rng(row).choice([0, 1e6, np.nan], len(future))
        after = replay(series(changed, load.step), lead, edges, 0.95, ZoneInfo("Europe/Paris"))
        for old, new in (before.expected, after.expected), (before.upper, after.upper):
            assert np.array_equal(old[: row + 1], new[: row + 1])
        assert not np.array_equal(before.upper, after.upper)


def test_a_naive_forecast_takes_over_between_fits_when_the_load_changes_its_habits():
    times = MONDAY + np.arange(0, 10 * DAY, 300)
    wandering = 200 + np.cumsum(np.random.default_rng(1).normal(size=len(times)))
    load = series(np.where(times < MONDAY + 8 * DAY, noisy(wave(times), 0.1), wandering), 300)
    actual, forecast = replayed(load)
    latest = load.values[-len(actual) - 12 : -12]
    assert np.abs(forecast.expected - actual)[-288:].mean() <= 1.1 * np.abs(latest - actual)[-288:].mean()


def test_the_replay_says_what_a_live_forecaster_would_have():
    load = shape("gaps")
    first, lead = len(load.values) - 200, load.steps_in(HOUR)
    recorded = replay(load, lead, [first, first + 200], 0.9, None)
    live = Forecaster(series(load.values[: first - lead + 1], load.step), HOUR)
    for row in range(200):
        forecast = live.forecast(0.9)
        said = forecast.times[-1], forecast.expected[-1], forecast.upper[-1]
        assert said == pytest.approx((recorded.times[row], recorded.expected[row], recorded.upper[row]), rel=1e-9)
        live.observe(load.values[first - lead + 1 + row])


def test_every_step_of_the_horizon_is_forecast(fitted):
    forecast = fitted.forecast()
    assert forecast.times.tolist() == (TIMES[-1] + STEP * np.arange(1, 9)).tolist()
    assert forecast.expected == pytest.approx(wave(forecast.times), rel=0.03)
    assert (fitted.fallback, fitted.backtest.mae < 0.9 * fitted.backtest.naive_mae) == ("", True)


@pytest.mark.parametrize(("period", "horizon"), [(DAY, DAY), (DAY, 2 * DAY), (4 * HOUR, 4 * HOUR)])
def test_a_horizon_of_whole_seasons_is_right_all_along(period, horizon):
    forecast = Forecaster(series(noisy(wave(TIMES * DAY / period))), horizon).forecast()
    assert forecast.expected == pytest.approx(wave(forecast.times * DAY / period), rel=0.05)


@pytest.mark.parametrize("factor", [0.4, 2])
def test_a_shift_of_level_is_followed_without_a_refit(factor):
    shifts = np.repeat([1, 1.5, 0.8, 1.2, 1], len(TIMES) // 5)
    forecaster = Forecaster(series(noisy(wave(TIMES) * shifts)), HOUR)
    forecaster.observe(factor * wave(forecaster.end + STEP * np.arange(1, 9)))
    forecast = forecaster.forecast()
    assert forecast.expected == pytest.approx(factor * wave(forecast.times), rel=0.15)


@pytest.mark.parametrize("factor", [0.4, 3])
def test_so_is_the_first_shift_ever(factor):
    forecaster = Forecaster(series(noisy(np.full(2000, 100.0), 0.05), 300), HOUR)
    forecaster.observe([100 * factor] * 5)
    assert forecaster.forecast().upper.min() > 100 * factor
    forecaster.observe([100 * factor] * 60)
    assert forecaster.forecast().expected == pytest.approx(100 * factor, rel=0.1)


@pytest.mark.parametrize("outlier", [0, 1e4, 1e300])
def test_a_lone_outlier_is_neither_followed_nor_repeated(fitted, outlier):
    forecaster = copy.deepcopy(fitted)
    forecaster.observe(outlier)
    for steps in (0, 1, 90):
        forecaster.observe(wave(forecaster.end + STEP * np.arange(1, steps + 1)))
        forecast = forecaster.forecast()
        assert forecast.upper == pytest.approx(wave(forecast.times), rel=0.25)


@pytest.mark.parametrize("slots", [slice(300, 301), slice(300, 305), slice(800, 805)], ids=["one", "early", "late"])
def test_absurd_samples_in_the_history_do_not_spoil_the_fit(slots):
    values = noisy(wave(TIMES))
    values[slots] = 1e9
    forecast = Forecaster(series(values), HOUR).forecast()
    assert forecast.expected == pytest.approx(wave(forecast.times), rel=0.05)
    assert forecast.upper == pytest.approx(wave(forecast.times), rel=0.25)


def test_a_gap_is_not_read_as_no_load(fitted):
    forecaster = copy.deepcopy(fitted)
    forecaster.observe([np.nan] * 40)
    forecast = forecaster.forecast()
    assert forecast.expected == pytest.approx(wave(forecast.times), rel=0.05)


@pytest.mark.parametrize("day", [(2024, 3, 31), (2024, 10, 27)], ids=["spring", "autumn"])
def test_seasons_follow_a_change_of_the_clocks(day):
    paris, change = ZoneInfo("Europe/Paris"), datetime(*day, 1, tzinfo=UTC).timestamp()

    def opening_hours(times):
        return np.where(np.abs(local_times(times, paris) % DAY - 13 * HOUR) < 4 * HOUR, 500.0, 100.0)

    times = np.arange(change - 10 * DAY, change + 5 * HOUR, STEP)
    history = Series(times[0], STEP, noisy(opening_hours(times)))
    local, fixed = (Forecaster(history, 4 * HOUR, zone).forecast() for zone in (paris, None))
    assert local.expected == pytest.approx(opening_hours(local.times), rel=0.1)
    assert fixed.expected != pytest.approx(opening_hours(fixed.times), rel=0.5)


@pytest.mark.parametrize("quantile", [0.5, 0.8, 0.95, 0.99])
def test_a_bound_holds_as_often_as_it_says(quantile):
    replays = [replayed(shape("growth" if seed % 2 else "bursts", seed), quantile=quantile) for seed in range(4)]
    held = np.concatenate([actual <= forecast.upper for actual, forecast in replays])
    assert held.mean() == pytest.approx(quantile, abs=0.12 * np.sqrt(quantile * (1 - quantile)))


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_does_not_matter(fitted, unit):
    scaled = Forecaster(series(unit * noisy(wave(TIMES))), 2 * HOUR)
    assert scaled.forecast().upper / unit == pytest.approx(fitted.forecast().upper, rel=1e-4)


FALLBACKS = {
    "one point": ([7], 7, "the latest value, since there is too little history"),
    "a few hours": ([5, 9, 7] * 8, 7, "the latest value, since there is too little history"),
    "a constant": ([7] * 500, 7, "the latest value, which the model did not beat"),
    "no load at all": ([0] * 500, 0, "the latest value, which the model did not beat"),
    "an exact repeat": (np.tile(np.arange(96) ** 2 % 17 + 3, 6)[:-1], 18, "which the model did not beat"),
}


@pytest.mark.parametrize(("values", "expected", "reason"), FALLBACKS.values(), ids=list(FALLBACKS))
def test_fallbacks(values, expected, reason):
    forecaster = Forecaster(series(values), HOUR)
    assert reason in forecaster.fallback
    assert forecaster.forecast().expected[0] == pytest.approx(expected)


def test_a_refit_leaves_the_fallback_once_there_is_history(fitted):
    values = noisy(wave(TIMES))
    forecaster = Forecaster(series(values[:1]), 2 * HOUR)
    assert forecaster.forecast().upper == pytest.approx(1.45 * values[0], rel=0.02)
    forecaster.observe(values[1:])
    assert forecaster.refitted().forecast().upper == pytest.approx(fitted.forecast().upper, rel=1e-6)


@pytest.mark.parametrize("values", [[], [np.nan, -1]])
def test_no_samples_are_refused(values):
    with pytest.raises(NoDataError):
        Forecaster(series(values), HOUR)


LOADS = st.sampled_from([0, 0, 1, 2, 1e-12, 1e15, 1e300, np.nan, np.nan])


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    runs=st.lists(st.tuples(st.lists(LOADS, min_size=1, max_size=5), st.integers(1, 80)), max_size=4),
    later=st.lists(LOADS, max_size=4),
    step=st.sampled_from([0.5, 60, 420, HOUR, 5 * HOUR, DAY, WEEK]),
    lead=st.sampled_from([1, 3, 30]),
)
def test_any_series_gives_a_finite_forecast(runs, later, step, lead):
    values = [1, *(value for pattern, repeats in runs for value in pattern * repeats)]
    forecaster = Forecaster(series(values, step), lead * step, ZoneInfo("America/New_York"))
    forecaster.observe(later)
    forecast = forecaster.forecast()
    assert len(forecast.times) == lead
    assert ((forecast.expected >= 0) & (forecast.expected <= forecast.upper) & (forecast.upper < np.inf)).all()


def test_an_evaluation_leaves_out_gaps_and_naive_forecasts_without_history():
    scores = evaluate(series([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, np.nan, 15], HOUR), HOUR)
    assert (scores.rows, scores.naive, scores.naive_mae) == (2, "the latest value", 1.5)
