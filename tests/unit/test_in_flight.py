from datetime import timedelta

import numpy as np
import pytest

from tests.builders import NOW
from trimtab.capacity.in_flight import HeldConnections, without_held
from trimtab.messages.samples import Sample


def filtered(*samples):
    """Each sample is a response time, a throughput and a number in flight, 5 s after the last."""
    held, left = HeldConnections(), []
    for step, (response_time, throughput, in_flight) in enumerate(samples):
        sample = Sample(NOW + timedelta(seconds=5 * step), 5, response_time, throughput, 0, in_flight)
        sample, held = without_held(held, sample, target=0.2)
        left.append(sample.in_flight)
    return left


CALM, SOCKETS = (0.05, 20, 1), (0.05, 20, 401)

CASES = {
    "sockets that were open from the start": ([SOCKETS] * 2, [None, 1]),
    "sockets that open at once, after a window": ([CALM, SOCKETS, SOCKETS], [1, 401, 1]),
    "a queue": ([CALM, (0.15, 20, 40), (2, 20, 80), (4, 20, 120)], [1, 40, 80, 120]),
    "a hang": ([CALM, (0.05, 4, 80), (0, 0, 180), (0, 0, 180), (0, 0, 180)], [1, 80, 180, 180, 180]),
    "a hang beside sockets": ([SOCKETS, SOCKETS, (0, 0, 500), (0, 0, 600)], [None, 1, 20, 120]),
    "a queue after the sockets have closed": ([SOCKETS, CALM, (2, 20, 80)], [None, 1, 80]),
    "a pile-up that began just before the first sample": ([(0.05, 8, 80), (3, 20, 120)], [None, 120]),
    "sockets through a silence": ([SOCKETS, SOCKETS, (0, 0, 400), SOCKETS], [None, 1, 0, 1]),
    "a busy server": ([(0.1, 2000, 230)] * 3, [230] * 3),
    "a source that does not count them": ([(0.05, 20, None)], [None]),
}


@pytest.mark.parametrize(("samples", "left"), CASES.values(), ids=list(CASES))
def test_what_is_left_in_flight(samples, left):
    assert filtered(*samples) == left


@pytest.mark.parametrize("seed", range(5))
def test_long_polls_that_come_and_go_and_grow_in_number_are_never_a_queue(seed):
    polls = np.random.default_rng(seed).poisson(np.linspace(200, 2000, 500))
    left = np.array(filtered(*((0.05, 20, 1 + each) for each in polls.tolist()))[1:])
    assert np.mean(left > 1) < 0.03
