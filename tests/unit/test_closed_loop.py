"""The laws against the workload model, on a virtual clock."""

import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.closed_loop import PERIOD, Setup, run
from trimtab.messages.nodescales import Binding
from trimtab.sizing.laws import LAWS
from trimtab_workload.model import Load, PodModel


def writes(moments):
    return sum(before.millicores != after.millicores for before, after in pairwise(moments))


def since(start, moments):
    return [moment for moment in moments if moment.time >= start]


def test_the_model_follows_its_formula():
    pod = PodModel()
    assert pod.step(Load(80, 0.02), 2, 5).response_time == pytest.approx(0.02 + 0.01 * 0.8 / 0.2)
    assert pod.step(Load(150, 0.02), 2, 5).response_time == pytest.approx(0.02 + 0.01 * 99 + 250 / 100)
    overloaded = pod.step(Load(300, 0.02), 2, 5)
    assert (pod.backlog, overloaded.dropped, overloaded.cpu_seconds) == pytest.approx((1000, 250, 10))
    assert PodModel().step(Load(0, 0.02, 0.3), 0.5, 5).response_time == pytest.approx(0.34)


@given(st.lists(st.tuples(st.floats(0, 1000), st.floats(0, 10), st.floats(0.005, 8)), max_size=20))
def test_the_model_loses_no_request(steps):
    pod, balance = PodModel(), 0
    for rate, wait, cores in steps:
        outcome = pod.step(Load(rate, 0.02, wait), cores, 1)
        balance += outcome.arrived - outcome.finished - outcome.dropped
        assert balance == pytest.approx(outcome.in_flight, abs=1e-6)


SERVICES = {
    "10 ms": (0.01, 0.002, 500),
    "200 ms": (0.2, 0.02, 100),
    "200 ms, small": (0.2, 0.02, 10),
    "5 s": (5, 0.2, 10),
}


@pytest.mark.parametrize("usage_interval", [15, None], ids=["with usage", "without"])
@pytest.mark.parametrize("phase", [0, 2.5, 4.5])
@pytest.mark.parametrize(("target", "cost", "rate"), SERVICES.values(), ids=list(SERVICES))
def test_back_under_the_target_within_three_periods_of_a_tripling(target, cost, rate, phase, usage_interval):
    setup = Setup(target=target, millicores=round(rate * cost * 2000), usage_interval=usage_interval)
    start = 120 + phase
    moments = list(run(setup, lambda time: Load(rate * (3 if time >= start else 1), cost), 240))
    assert max(moment.response_time for moment in since(start + 3 * PERIOD, moments)) <= target
    assert moments[-1].millicores < 2 * 3 * rate * cost * 1000  # the room taken to drain the backlog is given back


@pytest.mark.parametrize(("period", "resize_delay", "usage_interval", "peak"), [(5, 1, 15, 7), (1, 4, 1, 14)])
def test_the_room_to_drain_a_surge_grows_with_the_delay_and_is_given_back(
    monkeypatch, period, resize_delay, usage_interval, peak
):
    monkeypatch.setattr("benchmarks.closed_loop.PERIOD", period)
    timing = {"window": period, "resize_delay": resize_delay, "usage_interval": usage_interval}
    setup = Setup(millicores=500, bounds=(500, 64_000), **timing)
    runs = [list(run(setup, lambda time, at=at: Load(80 * (time >= at), 0.02), 150)) for at in (40, 40.75, 42, 44)]
    assert round(max(moment.millicores for moments in runs for moment in moments) / 1000) == peak
    assert max(moments[-1].millicores for moments in runs) < 2500


@pytest.mark.parametrize("usage_interval", [15, None], ids=["with usage", "without"])
def test_recovers_with_only_an_unmodified_kosmos_sidecar(usage_interval):
    setup = Setup(millicores=2500, window=30, kosmos_sidecar=True, usage_interval=usage_interval)
    moments = list(run(setup, lambda time: Load(300 if time >= 120 else 100, 0.02), 420))
    assert max(moment.response_time for moment in since(165, moments)) <= 0.2
    assert moments[-1].millicores < 8000


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rate", [10, 100])
def test_settles_under_steady_noisy_load(rate, seed):
    noise = random.Random(seed)
    swings = [noise.uniform(0.85, 1.15) for _ in range(400)]
    moments = since(
        600,
        run(Setup(millicores=4000, poisson_seed=seed), lambda time: Load(rate * swings[int(time // 5)], 0.02), 1800),
    )
    # In 240 periods, an outlier or two may make it grow.
    assert sum(after.millicores > before.millicores for before, after in pairwise(moments)) <= 2
    assert writes(moments) <= 3
    assert sum(moment.response_time > 0.2 for moment in moments) / len(moments) < 0.005


@pytest.mark.parametrize("wait", [0.3, 1, 8])
@pytest.mark.parametrize("law", ["queueModel", "fixedGainControl"])
def test_holds_when_a_dependency_slows(law, wait):
    setup = Setup(law=law, millicores=2500, bounds=(2500, 64000), forget_at=(200,))
    moments = since(120, run(setup, lambda time: Load(100, 0.02, wait if time >= 120 else 0), 300))
    assert writes(moments) == 0
    assert {moment.binding for moment in since(145, moments)} == {Binding.NOT_CPU_BOUND}


@pytest.mark.parametrize("phase", [0, 1.25, 3.75])
@pytest.mark.parametrize("window", [12, 30])
def test_throughput_that_recovers_from_a_slow_dependency_is_no_surge(window, phase):
    setup = Setup(bounds=(1000, 64000), window=window)
    moments = run(setup, lambda time: Load(38, 0.02, 3 if time >= 300 + phase else 0), 400)
    assert writes(since(290, moments)) == 0


@pytest.mark.parametrize("start", [50, 52.5, 55, 57, 59, 62])
@pytest.mark.parametrize(("window", "wait", "most"), [(5, 3, 1), (10, 3, 1), (5, 8, 1.25), (10, 8, 1.6), (20, 8, 1.6)])
def test_a_dependency_that_slows_before_the_cost_is_known_is_no_surge(window, wait, most, start):
    setup = Setup(millicores=1277, bounds=(1277, 64000), window=window, forget_at=(60,))
    moments = run(setup, lambda time: Load(38, 0.02, wait if time >= start else 0), 120)
    assert max(moment.millicores for moment in moments) <= most * 1277


@pytest.mark.parametrize("start", [50, 55, 57, 62])
def test_a_surge_before_the_cost_is_known_is_met_after_the_next_usage(start):
    setup = Setup(millicores=1277, forget_at=(60,), bounds=(1277, 64000))
    moments = run(setup, lambda time: Load(150 if time >= start else 38, 0.02), 150)
    assert max(moment.response_time for moment in since(80, moments)) <= 0.2


@pytest.mark.parametrize("law", LAWS)
def test_an_overload_that_is_over_does_not_make_a_slow_dependency_pass_for_a_backlog(law):
    def load(time):
        return Load(140 if 120 <= time < 125 else 100, 0.02, 1 if time >= 120 else 0)

    moments = list(run(Setup(law=law, millicores=2500, bounds=(2500, 64000)), load, 240))
    sizes = [moment.millicores for moment in since(135, moments)]
    assert (sizes, moments[-1].binding) == (sorted(sizes, reverse=True), Binding.NOT_CPU_BOUND)


@pytest.mark.parametrize("window", [5, 30])
def test_a_load_that_vanishes_is_awaited_for_half_an_hour(window):
    setup = Setup(millicores=2500, window=window)
    moments = list(run(setup, lambda time: Load(100 if time < 3100 else 2, 0.02), 5200))
    before, waiting, after = (since(time, moments)[0] for time in (3100, 4850, 5200))
    assert (waiting.millicores, waiting.binding) == (before.millicores, Binding.SUDDEN_DROP)
    assert after.millicores < before.millicores / 5


@pytest.mark.parametrize("forget_at", [(), (150,)])
def test_grows_for_more_load_even_while_a_dependency_is_slow(forget_at):
    setup = Setup(millicores=2500, forget_at=forget_at)
    moments = run(setup, lambda time: Load(200 if time > 200 else 100, 0.02, 1 if time > 100 else 0), 300)
    assert max(moment.response_time for moment in since(210, moments)) == pytest.approx(1, abs=0.1)


def test_learns_a_wait_that_leaves_less_time_for_queueing():
    moments = list(run(Setup(millicores=2500), lambda time: Load(100, 0.02, 0.16 if time > 100 else 0), 400))
    assert max(moment.response_time for moment in since(200, moments)) <= 0.2
    assert moments[-1].millicores < 4000


@pytest.mark.parametrize("start", [100, 103, 109])
def test_wakes_from_idle_without_being_misled_by_the_usage_of_that_time(start):
    moments = list(run(Setup(millicores=20), lambda time: Load(100 if time > start else 0, 0.02), 200))
    assert Binding.NOT_CPU_BOUND not in {moment.binding for moment in moments}
    assert max(moment.response_time for moment in since(start + 25, moments)) <= 0.2


def test_follows_a_cost_that_doubles():
    moments = list(run(Setup(millicores=2500), lambda time: Load(100, 0.04 if time > 100 else 0.02), 300))
    assert max(moment.response_time for moment in since(130, moments)) <= 0.2


@pytest.mark.parametrize("wait", [0, 0.12])
@pytest.mark.parametrize("usage_interval", [15, None], ids=["with usage", "without"])
def test_losing_its_memory_moves_no_size(usage_interval, wait):
    setup = Setup(millicores=6000, usage_interval=usage_interval, forget_at=(300, 305, 400))
    assert writes(since(290, run(setup, lambda _: Load(100, 0.02, wait), 600))) == 0
