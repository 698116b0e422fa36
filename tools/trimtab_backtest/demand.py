"""Turns a trace into the requests of each step, and the history that comes before them."""

import math
from dataclasses import dataclass

import numpy as np

from trimtab.capacity import outlook
from trimtab.capacity.columns import Floats
from trimtab.errors import InputError
from trimtab.forecasting.series import DAY, HOUR, Series
from trimtab_backtest.scenario import STEP, Scenario
from trimtab_workload.trace import Trace

_SHORTEST = 600  # seconds
_HISTORY = 28 * DAY
_MOST_CORES = 1e6
_HOLE = 5  # usual steps between two rows
_MOST_POINTS = 50  # that are read in one step
_COST_SPREAD, _COST_DRIFT = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class Demand:
    start: float  # Unix time of the first step
    rates: Floats  # requests per second that arrive in each step
    costs: Floats  # CPU seconds for each of them
    history: Series  # cores of work in each minute before the first step; at least one
    warnings: tuple[str, ...] = ()
    has_seconds: bool = False  # its rows are at most a step apart

    @property
    def work(self) -> Floats:
        return self.rates * self.costs

    @property
    def first_work(self) -> float:
        """What every policy starts sized for. One step of real seconds may be a lull between two bursts."""
        return float(self.work[: outlook.STEP // STEP if self.has_seconds else 1].max())


def demand_of(trace: Trace, name: str, scenario: Scenario, span: float, mean_rate: float | None) -> Demand:
    """The last `span` seconds, scaled to `mean_rate` or else taken as requests per second. Raises InputError."""
    if trace.duration < _SHORTEST:
        raise InputError(name, f"it spans {trace.duration:.0f} s", "a backtest needs at least 10 minutes of load")
    steps = int(min(span, trace.duration) // STEP)
    begin = trace.duration - steps * STEP
    is_counted, has_seconds = "real-seconds" in scenario.mishaps, _spacing(trace) <= STEP
    if is_counted and not has_seconds:
        cause = f"its rows are {_spacing(trace):.0f} s apart, so it has no real seconds"
        raise InputError(name, cause, f"give rows at most {STEP} s apart, or leave out --mishap real-seconds")
    smooth = _load_in_steps(trace, begin, steps)
    if not smooth.any():
        raise InputError(name, f"its last {steps * STEP / HOUR:.3g} h have no load", "choose a longer --duration")
    scale = 1 if mean_rate is None else mean_rate / smooth.mean()
    if not (peak := smooth.max() * scale * scenario.service_time) <= _MOST_CORES:
        raise InputError(name, f"its peak would need {peak:.3g} cores", "lower --mean-rate or --service-time")

    chance = np.random.default_rng(scenario.seed)
    # Counted arrivals have their chance in them already.
    rates = smooth * scale if is_counted else chance.poisson(smooth * scale * STEP) / STEP
    if not rates.any():
        raise InputError(name, "no request arrives at this rate", "raise --mean-rate")
    minutes = max(int(min(begin, _HISTORY) // outlook.STEP), 1)
    before = _load_in_steps(trace, begin - outlook.STEP * minutes, minutes * outlook.STEP // STEP)
    earlier = np.minimum(before.reshape(minutes, -1).mean(axis=1) * scale, _MOST_CORES / scenario.service_time)
    start = begin + (trace.start.timestamp() if trace.start else 0)
    cores = chance.poisson(earlier * outlook.STEP) / outlook.STEP * scenario.service_time
    history = Series(start - minutes * outlook.STEP, outlook.STEP, cores)
    warnings = _warnings(trace, name, begin, span, smooth)
    return Demand(start, rates, _costs(scenario, steps, chance), history, warnings, has_seconds)


def _spacing(trace: Trace) -> float:
    return float(np.median(np.diff(trace.seconds)))


def _load_in_steps(trace: Trace, begin: float, steps: int) -> Floats:
    """Rows that are closer than a step are averaged, or one second's burst would be taken to last for all of it."""
    points = min(math.ceil(STEP / _spacing(trace)), _MOST_POINTS)
    moments = begin + STEP / points * np.arange(steps * points)
    means: Floats = np.interp(moments, trace.seconds, trace.values).reshape(steps, points).mean(axis=1)
    return means


def _costs(scenario: Scenario, steps: int, chance: np.random.Generator) -> Floats:
    costs = np.full(steps, scenario.service_time)
    if "varying-cost" in scenario.mishaps:
        costs *= chance.lognormal(-(_COST_SPREAD**2) / 2, _COST_SPREAD, steps)
    if "drifting-cost" in scenario.mishaps:
        costs *= 1 + _COST_DRIFT * np.sin(2 * math.pi * STEP * np.arange(steps) / (7 * HOUR))
    return costs


def _warnings(trace: Trace, name: str, begin: float, span: float, smooth: Floats) -> tuple[str, ...]:
    warnings = []
    if trace.duration < span - STEP:
        warnings.append(f"it spans only {trace.duration / HOUR:.3g} h, so all of it is run, with no history before it")
    elif begin < DAY:
        warnings.append("less than a day comes before the run, which is little history for the forecast and the VPA")
    if smooth.max() - smooth.min() <= 0.01 * smooth.max():
        warnings.append("its load is flat, so no policy has anything to follow")
    gaps, usual = np.diff(trace.seconds), _spacing(trace)
    inside = np.clip(trace.seconds[1:] - begin, 0, gaps)
    if missing := inside[gaps > _HOLE * usual].sum():
        share = missing / (trace.duration - begin)
        warnings.append(f"{share:.1%} of the run falls in holes between rows, which are bridged by straight lines")
    if usual > HOUR:
        warnings.append(f"its rows are {usual / HOUR:.3g} h apart, which hides every burst and flatters every policy")
    return tuple(f"{name}: {warning}" for warning in warnings)
