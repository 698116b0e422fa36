"""Lays real second-by-second arrivals over a compressed day. No I/O.

Multiplying a trace's counts would multiply its burstiness, and squeezing its time would average that away. So the
load is a sum of stretches of the trace, each played at its own speed, and the day only says how many are playing.
"""

import numpy as np

from tests.trial.plan import Timing
from trimtab.errors import InputError
from trimtab.forecasting.series import DAY, HOUR
from trimtab_workload.trace import Trace


def counts(trace: Trace, rate: float, timing: Timing, seed: int) -> np.ndarray:
    """The requests of each second, the warm-up included. `rate` is their mean over the day."""
    if trace.duration < DAY - 1 or not np.all(np.diff(trace.seconds) == 1) or not trace.values.any():
        raise InputError("--seconds", "it is not a day or more of requests", "give a count for every second")
    wanted = rate * _day(trace.values, timing)
    whole = len(trace.values) // timing.seconds * timing.seconds
    stretches = np.random.default_rng(seed).permutation(trace.values[:whole].round().reshape(-1, timing.seconds))
    means = stretches.mean(axis=1)
    if means.sum() < wanted.max():
        cause = f"its stretches add up to {means.sum():.0f} requests/s, and the peak needs {wanted.max():.0f}"
        raise InputError("--seconds", cause, "give a longer or busier trace")
    is_playing = (means.cumsum() - means / 2)[:, None] < wanted
    return (stretches * is_playing).sum(axis=0).astype(int)


def moments(each_second: np.ndarray, seed: int) -> list[float]:
    """When each request is due. The trace does not say where in its second."""
    seconds = np.repeat(np.arange(len(each_second)), each_second)
    return np.sort(seconds + np.random.default_rng(seed).random(len(seconds))).tolist()


def _day(values: np.ndarray, timing: Timing) -> np.ndarray:
    """The trace's own mean day, from its quietest hour on and with a mean of 1. The warm-up is at that hour's level."""
    days = values[: int(len(values) // DAY * DAY)]
    hours = days.reshape(-1, 24, int(HOUR)).mean(axis=(0, 2))
    hours = np.roll(hours, -hours.argmin()) / hours.mean()
    since_dawn = np.maximum(np.arange(timing.seconds) - timing.warm_up, 0)
    return np.interp(24 * since_dawn / timing.day, np.arange(24), hours, period=24)
