"""The guards that act around every law, one step at a time."""

from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.size import Amount, Size
from trimtab.capacity.queueing import cores_for, cost_explaining, cpu_time
from trimtab.messages.nodescales import Binding
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.laws import LAWS
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.policy import Bounds, Policy
from trimtab.sizing.state import PodState
from trimtab.sizing.step import step

GAIN_LAWS = ["fixedGainControl", "adaptiveGainControl"]


def at(second):
    return datetime.fromtimestamp(second, UTC)


def observed(number, law, size, response_time, throughput=20.0, *, target=0.2, facts=None, **known):
    """A container with no limit and the least minimum, so that no floor is in the law's way."""
    now, facts = at(1000 + 5 * number), {"ready_since": at(0)} | (facts or {})
    return Observation(
        Policy(container="api", source="sidecar", target=target, law=law, cpu=Bounds(least=5)),
        ContainerFacts(Size(Amount(size)), size, **facts),
        Sample(now, 5, response_time, throughput, known.get("error_rate"), known.get("in_flight")),
        None if known.get("usage") is None else Usage(now, 5, known["usage"], throttled=known.get("throttled")),
    )


def run(law, size, samples, *, target=0.2, **facts):
    """Each sample is the keywords of an observation. Every proposal is granted in full."""
    state, proposals = PodState(), []
    for number, sample in enumerate(samples):
        seen = observed(number, law, size, target=target, facts=facts, **sample)
        proposals += step([(seen, state)], seen.sample.time, 5)
        size = proposals[-1].cpu
    return proposals


def sizes(proposals):
    return [proposal.cpu for proposal in proposals]


def test_the_guards_leave_a_healthy_run_of_the_fixed_law_alone():
    samples = [{"response_time": seconds} for seconds in (0.4, 0.25, 0.2, 0.16, 0.125, 0.2)]
    assert sizes(run("fixedGainControl", 1000, samples)) == [1300, 1320, 1280, 1130, 820, 940]


@pytest.mark.parametrize("law", GAIN_LAWS)
def test_never_shrinks_while_too_slow(law):
    assert sizes(run(law, 100, [{"response_time": 1}, {"response_time": 0.125}], target=0.1)) == [150, 150]


@pytest.mark.parametrize(("size", "response_time", "next_size"), [(300, 5, 450), (1400, 0.001, 980)])
def test_no_millicore_is_lost_to_floating_point(size, response_time, next_size):
    assert sizes(run("fixedGainControl", size, [{"response_time": response_time}])) == [next_size]


def test_never_grows_while_fast():
    first, second = sizes(run("fixedGainControl", 5000, [{"response_time": 0.01}, {"response_time": 0.199}]))
    assert second == first


@pytest.mark.parametrize("law", LAWS)
def test_an_idle_pod_shrinks_gradually_to_the_floor(law):
    decisions = run(law, 1000, [{"response_time": 0, "throughput": 0}] * 80)
    path = [1000, *sizes(decisions)]
    assert all(before >= after >= int(0.9 * before) for before, after in zip(path, path[1:], strict=False))  # noqa: RUF007
    assert (decisions[-1].cpu, decisions[-1].binding) == (5, Binding.IDLE)


@pytest.mark.parametrize("law", LAWS)
def test_a_step_down_is_at_most_three_tenths(law):
    assert next(size for size in sizes(run(law, 1000, [{"response_time": 0.002}] * 10)) if size != 1000) == 700


def test_a_preview_shows_where_the_size_would_end_up():
    assert sizes(run("queueModel", 1000, [{"response_time": 0.002}] * 8, is_preview=True))[-1] < 100


HOLDS = {
    "a burst of fast errors": ({"response_time": 0.002, "error_rate": 10}, {}, Binding.ERRORS),
    "throttled": ({"response_time": 0.01, "usage": 0.1, "throttled": 0.1}, {}, Binding.THROTTLED),
    "not ready": ({"response_time": 0, "throughput": 0}, {"ready_since": None}, Binding.STARTING),
    "ready for less than a window": ({"response_time": 0.01}, {"ready_since": at(1055)}, Binding.STARTING),
    "slow with CPU to spare": ({"response_time": 1, "usage": 0.2}, {}, Binding.NOT_CPU_BOUND),
    "slow errors with CPU to spare": ({"response_time": 1, "usage": 0.2, "error_rate": 10}, {}, Binding.ERRORS),
    "requests hang and none finishes": (
        {"response_time": 0, "throughput": 0, "usage": 0.1, "in_flight": 400},
        {},
        Binding.NOT_CPU_BOUND,
    ),
    "requests are open and none has finished": (
        {"response_time": 0, "throughput": 0, "in_flight": 3},
        {},
        Binding.OPEN_REQUESTS,
    ),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(("sample", "state", "binding"), HOLDS.values(), ids=list(HOLDS))
def test_holds(law, sample, state, binding):
    decisions = run(law, 1000, [sample] * 12, **state)
    assert set(sizes(decisions)) == {1000}
    assert decisions[-1].binding == binding


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("evidence", [{"usage": 0.99}, {"usage": 0.3, "throttled": 0.6}], ids=["usage", "throttling"])
def test_grows_when_cpu_is_shown_to_be_the_limit(law, evidence):
    assert run(law, 1000, [{"response_time": 1, **evidence}])[0].cpu >= 1250


@pytest.mark.parametrize("law", LAWS)
def test_without_usage_it_stops_growing_once_growth_has_not_helped(law):
    decisions = run(law, 1000, [{"response_time": 1}] * 30)
    assert max(sizes(decisions)) <= 1500
    assert decisions[-1].binding == Binding.NOT_CPU_BOUND


@pytest.mark.parametrize("law", LAWS)
def test_connections_that_are_held_open_beside_fast_requests_miss_no_target(law):
    proposals = run(law, 1000, [{"response_time": 0.01, "usage": 0.1, "in_flight": 400}] * 20)
    assert max(proposal.urgency for proposal in proposals) < 1
    assert proposals[-1].cpu < 500


def test_errors_teach_nothing():
    calm = [{"response_time": 0.05, "throughput": 40, "usage": 0.8, "error_rate": 0}] * 5
    burst = [{"response_time": 0.001, "throughput": 40, "usage": 0.8, "error_rate": 36}] * 5
    assert set(sizes(run("queueModel", 1200, calm + burst + calm))) == {1200}


figure = st.floats(0, 1e15) | st.floats(0, 10) | st.just(0.0)
maybe = figure | st.none()
samples = st.fixed_dictionaries(
    {
        "response_time": figure,
        "throughput": figure,
        "error_rate": maybe,
        "in_flight": maybe,
        "usage": maybe,
        "throttled": maybe,
    }
)


@given(
    st.sampled_from(list(LAWS)), st.integers(1, 10**6), st.floats(1e-4, 3600), st.lists(samples, min_size=1, max_size=4)
)
def test_no_sample_can_produce_a_wild_size(law, size, target, drawn):
    for decision in run(law, size, drawn, target=target):
        assert max(5, int(0.7 * size) - 1) <= decision.cpu <= max(8 * size, size + 1000)
        assert 0 <= decision.urgency < float("inf")
        size = decision.cpu


def test_pods_of_one_batch_do_not_affect_each_other():
    figures = [((1000, 1), {"usage": 0.99}), ((500, 0.01), {}), ((200, 0, 0), {})]
    pods = [observed(0, law, *given, **known) for law in LAWS for given, known in figures * 2]
    alone = [step([(seen, PodState())], at(1000), 5)[0] for seen in pods]
    assert sizes(step([(seen, PodState()) for seen in pods], at(1000), 5)) == sizes(alone)


@given(st.floats(0.05, 64), st.floats(0.01, 0.98), st.floats(1e-4, 2))
def test_the_inverses_of_the_queue(cores, utilisation, service):
    cores, demand, service = np.array([[cores], [cores * utilisation], [service]])
    took = cpu_time(cores, demand, service)
    assert cores_for(demand, service, took - service) == pytest.approx(cores, rel=1e-6)
    assert cost_explaining(took, demand / service, cores) == pytest.approx(service, rel=1e-6)


@given(st.sampled_from(list(LAWS)), st.lists(st.lists(samples, min_size=3, max_size=3), min_size=6, max_size=6))
def test_columns_and_bare_numbers_decide_alike(law, pods):
    together, alone = [PodState() for _ in pods], [PodState() for _ in pods]
    for number in range(3):
        seen, now = [observed(number, law, 1000, **drawn[number]) for drawn in pods], at(1000 + 5 * number)
        for index, proposal in enumerate(step(list(zip(seen, together, strict=True)), now, 5)):
            (own,) = step([(seen[index], alone[index])], now, 5)
            assert (own.cpu, own.binding) == (pytest.approx(proposal.cpu, abs=1), proposal.binding)
