import numpy as np
import pytest

from trimtab.sizing.scatter import Scatter

NOISE = np.random.default_rng(0).normal(size=720)
SAMPLE = np.arange(len(NOISE))


def learned(rates, *, teaches=True):
    scatter = Scatter(*np.full(3, np.nan))
    for samples, rate in enumerate(rates, 1):
        scatter = scatter.after(rate, np.float64(1), np.float64(samples), np.bool_(teaches))
    return scatter


def test_it_finds_the_variance_of_a_load_that_scatters():
    assert learned(5 * NOISE).proven == pytest.approx(25, rel=0.25)


SHAPES = {
    "chance alone": 0,
    "a climb": 10 * SAMPLE,
    "a step": 500 * (SAMPLE > 700),
    "one spike": 500 * (SAMPLE == 700),
    "a saw of minutes": 50 * abs(SAMPLE % 24 - 12),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=list(SHAPES))
def test_what_a_trend_can_follow_is_no_scatter(shape):
    assert learned(shape + NOISE).proven == 0


def test_samples_that_do_not_teach_leave_it_alone():
    assert learned(5 * NOISE, teaches=False).proven == 0
