"""The guards that act around every law, one step at a time."""

from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.capacity.columns import Reading
from trimtab.capacity.control import BLANK, Law, decide, goal
from trimtab.capacity.queueing import cores_for, cost_explaining, cpu_time
from trimtab.messages.nodescales import Binding

GAIN_LAWS = [Law.FIXED_GAIN, Law.ADAPTIVE_GAIN]


def reading(step, size, response_time, throughput=20.0, **known):
    figures = dict.fromkeys(("error_rate", "in_flight", "usage", "throttled", "cost"), nan) | known
    figures |= {"peers": 1, "age": 0, "outdated": 0, "piled_up": nan}
    figures["rough_cost"] = figures["usage"] / throughput if throughput else nan
    return Reading(1000.0 + 5 * step, 5, size / 1000, size / 1000, response_time, throughput, **figures)


def run(law, size, samples, *, target=0.2, ready_since=0, gradual=1):
    """Each sample is the keywords of a reading. Every decision is granted in full."""
    memory, decisions = BLANK, []
    for step, sample in enumerate(samples):
        (decision,), (memory,) = decide(
            [goal(target, law=law, ready_since=ready_since, gradual=gradual)],
            [reading(step, size, **sample)],
            [memory],
            5,
        )
        size = decision.millicores
        decisions.append(decision)
    return decisions


def sizes(decisions):
    return [decision.millicores for decision in decisions]


def test_the_guards_leave_a_healthy_run_of_the_fixed_law_alone():
    samples = [{"response_time": seconds} for seconds in (0.4, 0.25, 0.2, 0.16, 0.125, 0.2)]
    assert sizes(run(Law.FIXED_GAIN, 1000, samples)) == [1300, 1320, 1280, 1130, 820, 940]


@pytest.mark.parametrize("law", GAIN_LAWS)
def test_never_shrinks_while_too_slow(law):
    assert sizes(run(law, 100, [{"response_time": 1}, {"response_time": 0.125}], target=0.1)) == [150, 150]


@pytest.mark.parametrize(("size", "response_time", "next_size"), [(300, 5, 450), (1400, 0.001, 980)])
def test_no_millicore_is_lost_to_floating_point(size, response_time, next_size):
    assert sizes(run(Law.FIXED_GAIN, size, [{"response_time": response_time}])) == [next_size]


def test_never_grows_while_fast():
    first, second = sizes(run(Law.FIXED_GAIN, 5000, [{"response_time": 0.01}, {"response_time": 0.199}]))
    assert second == first


@pytest.mark.parametrize("law", Law)
def test_an_idle_pod_shrinks_gradually_to_the_floor(law):
    decisions = run(law, 1000, [{"response_time": 0, "throughput": 0}] * 80)
    path = [1000, *sizes(decisions)]
    assert all(before >= after >= int(0.9 * before) for before, after in zip(path, path[1:], strict=False))  # noqa: RUF007
    assert (decisions[-1].millicores, decisions[-1].binding) == (5, Binding.IDLE)


@pytest.mark.parametrize("law", Law)
def test_a_step_down_is_at_most_three_tenths(law):
    assert next(size for size in sizes(run(law, 1000, [{"response_time": 0.002}] * 10)) if size != 1000) == 700


def test_a_preview_shows_where_the_size_would_end_up():
    assert sizes(run(Law.QUEUE_MODEL, 1000, [{"response_time": 0.002}] * 8, gradual=0))[-1] < 100


HOLDS = {
    "a burst of fast errors": ({"response_time": 0.002, "error_rate": 10}, {}, Binding.ERRORS),
    "throttled": ({"response_time": 0.01, "usage": 0.1, "throttled": 0.1}, {}, Binding.THROTTLED),
    "not ready": ({"response_time": 0, "throughput": 0}, {"ready_since": nan}, Binding.STARTING),
    "ready for less than a window": ({"response_time": 0.01}, {"ready_since": 1055}, Binding.STARTING),
    "slow with CPU to spare": ({"response_time": 1, "usage": 0.2}, {}, Binding.NOT_CPU_BOUND),
    "slow errors with CPU to spare": ({"response_time": 1, "usage": 0.2, "error_rate": 10}, {}, Binding.ERRORS),
    "requests hang while the rest are fast": (
        {"response_time": 0.01, "usage": 0.1, "in_flight": 400},
        {},
        Binding.NOT_CPU_BOUND,
    ),
    "requests are open and none has finished": (
        {"response_time": 0, "throughput": 0, "in_flight": 3},
        {},
        Binding.TARGET,
    ),
}


@pytest.mark.parametrize("law", Law)
@pytest.mark.parametrize(("sample", "state", "binding"), HOLDS.values(), ids=list(HOLDS))
def test_holds(law, sample, state, binding):
    decisions = run(law, 1000, [sample] * 12, **state)
    assert set(sizes(decisions)) == {1000}
    assert decisions[-1].binding == binding


@pytest.mark.parametrize("law", Law)
@pytest.mark.parametrize("evidence", [{"usage": 0.99}, {"usage": 0.3, "throttled": 0.6}], ids=["usage", "throttling"])
def test_grows_when_cpu_is_shown_to_be_the_limit(law, evidence):
    assert run(law, 1000, [{"response_time": 1, **evidence}])[0].millicores >= 1250


@pytest.mark.parametrize("law", Law)
def test_without_usage_it_stops_growing_once_growth_has_not_helped(law):
    decisions = run(law, 1000, [{"response_time": 1}] * 30)
    assert max(sizes(decisions)) <= 1500
    assert decisions[-1].binding == Binding.NOT_CPU_BOUND


def test_errors_teach_nothing():
    calm = [{"response_time": 0.05, "throughput": 40, "usage": 0.8, "cost": 0.02, "error_rate": 0}] * 5
    burst = [{"response_time": 0.001, "throughput": 40, "usage": 0.8, "cost": 0.2, "error_rate": 36}] * 5
    quiet = {"cost": nan}
    assert set(sizes(run(Law.QUEUE_MODEL, 1200, calm + burst + [calm[0] | quiet] * 5))) == {1200}


figure = st.floats(0, 1e15) | st.floats(0, 10) | st.just(0.0)
maybe = figure | st.just(nan)
samples = st.fixed_dictionaries(
    {
        "response_time": figure,
        "throughput": figure,
        "error_rate": maybe,
        "in_flight": maybe,
        "usage": maybe,
        "throttled": maybe,
        "cost": maybe,
    }
)


@given(st.sampled_from(Law), st.integers(1, 10**6), st.floats(1e-4, 3600), st.lists(samples, min_size=1, max_size=4))
def test_no_sample_can_produce_a_wild_size(law, size, target, drawn):
    for decision in run(law, size, drawn, target=target):
        assert max(5, int(0.7 * size) - 1) <= decision.millicores <= max(8 * size, size + 1000)
        assert 0 <= decision.urgency < float("inf")
        size = decision.millicores


def test_pods_of_one_batch_do_not_affect_each_other():
    goals = [goal(0.2, law=law) for law in Law]
    readings = [reading(0, 1000, 1, usage=0.99), reading(0, 500, 0.01), reading(0, 200, 0, 0)]
    alone = [decide([aim], [one], [BLANK], 5)[0][0] for aim, one in zip(goals, readings, strict=True)]
    assert decide(goals, readings, [BLANK] * 3, 5)[0] == alone


@given(st.floats(0.05, 64), st.floats(0.01, 0.98), st.floats(1e-4, 2))
def test_the_inverses_of_the_queue(cores, utilisation, service):
    cores, demand, service = np.array([[cores], [cores * utilisation], [service]])
    took = cpu_time(cores, demand, service)
    assert cores_for(demand, service, took - service) == pytest.approx(cores, rel=1e-6)
    assert cost_explaining(took, demand / service, cores) == pytest.approx(service, rel=1e-6)


@given(st.lists(st.tuples(st.sampled_from(Law), st.lists(samples, min_size=3, max_size=3)), min_size=6, max_size=6))
def test_columns_and_bare_numbers_decide_alike(pods):
    goals, together, alone = [goal(0.2, law=law) for law, _ in pods], [BLANK] * 6, [BLANK] * 6
    for step in range(3):
        readings = [reading(step, 1000, **drawn[step]) for _, drawn in pods]
        decisions, together = decide(goals, readings, together, 5)
        for index, decision in enumerate(decisions):
            (own,), (alone[index],) = decide([goals[index]], [readings[index]], [alone[index]], 5)
            assert (own.millicores, own.binding) == (pytest.approx(decision.millicores, abs=1), decision.binding)
