import math
from datetime import UTC, datetime

import pytest

from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.history import History


def at(second):
    return datetime.fromtimestamp(1000 + second, UTC)


def read(history, second, throughput, usage=None, *, window=5, cores=1, late=0):
    history.note(1000 + second, cores)
    return history.read(Sample(at(second - late), window, 0.05, throughput), usage)


def test_a_sample_is_read_once():
    history = History()
    assert read(history, 5, 10).throughput == 10
    assert read(history, 10, 10, late=5) is None


def test_a_late_sample_from_before_a_resize_is_not_acted_on():
    history = History()
    read(history, 60, 10, late=30)
    assert read(history, 65, 10, late=20, cores=2) is None
    assert read(history, 90, 10, late=20, window=20, cores=2).mean_size == pytest.approx(1.5)


def test_late_usage_is_divided_by_the_throughput_of_its_own_time():
    history = History()
    for second, throughput in ((5, 16), (10, 20), (15, 24), (20, 28)):
        read(history, second, throughput)
    usage = Usage(at(15), 15, cores=0.4)
    assert read(history, 25, 300, usage).cost == pytest.approx(0.02)
    assert math.isnan(read(history, 30, 300, usage).cost)


@pytest.mark.parametrize("end", [75, 90, 105], ids=lambda end: f"{end - 60} s into it")
def test_usage_that_may_belong_to_the_time_before_a_silence_teaches_no_cost(end):
    history = History()
    for second in range(5, end, 5):
        read(history, second, 15 if second <= 60 else 0.1)
    cost = read(history, end, 0.1, Usage(at(end), 60, cores=0.015)).cost
    assert math.isnan(cost) or cost < 0.0015


@pytest.mark.parametrize(("rates", "cost"), [((50, 50, 50), 0.02), ((20, 50, 80), math.nan)], ids=["steady", "rising"])
def test_a_long_window_speaks_for_a_short_one_only_under_steady_load(rates, cost):
    history = History()
    read(history, 35, rates[0], window=30)
    read(history, 40, rates[1], window=30)
    assert read(history, 45, rates[2], Usage(at(45), 15, cores=1), window=30).cost == pytest.approx(cost, nan_ok=True)
