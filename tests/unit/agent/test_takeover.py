"""The collector's side: whose usage stands for a container, and what it believes of an agent."""

from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from trimtab.bus.follower import Delivery
from trimtab.messages.agents import READINGS, ContainerReading, NodeReadings
from trimtab.messages.samples import Usage
from trimtab.messages.signals import Signal
from trimtab.metrics.plausibility import plausible_kernel_usage
from trimtab.metrics.source import MalformedError
from trimtab.runtime import clock
from trimtab_collector.node_state import NodeState
from trimtab_collector.readings_cache import ReadingsCache

START = clock.now()
LAST = Usage(START, 5, 0.8, peak_cores=0.9)


def at(seconds):
    return START + timedelta(seconds=seconds)


def signal(usage):
    return Signal("uid", "app", "", usage=usage, problem="" if usage else "no usage")


# Seconds since the agent's last usage, the other source's, and whether the agent's still stands.
CASES = {
    "an older figure is not gone back to": (15, Usage(at(-10), 60, 0.2), True),
    "nor is an older peak": (15, Usage(at(-10), 60, 2), True),
    "a fall waits until all its window is news": (60, Usage(at(45), 60, 0.65), True),
    "and is then taken": (70, Usage(at(60), 60, 0.65), False),
    "a rise is taken at half": (40, Usage(at(30), 60, 1.1), False),
    "a source that is stuck is not waited for without end": (125, Usage(at(10), 60, 0.2), False),
    "a restart of the agent is bridged with no other source": (15, None, True),
    "but a longer silence is told": (25, None, False),
    "an agent that returns is believed at once": (15, Usage(at(14), 1, 0.1, peak_cores=0.1), False),
}


@pytest.mark.parametrize(("seconds", "other", "holds"), CASES.values(), ids=list(CASES))
def test_takeover(seconds, other, holds):
    state = NodeState()
    state.measured([("id", signal(LAST))], START, 5)
    assert state.measured([("id", signal(other))], at(seconds), 5) == [signal(LAST if holds else other)]


def test_a_restarted_container_does_not_inherit_its_predecessors_usage():
    state = NodeState()
    state.measured([("id", signal(LAST))], START, 5)
    assert state.measured([("new", signal(None))], at(5), 5) == [signal(None)]


def test_a_stall_repeats_the_other_signals_and_is_urgent_only_once():
    state, second = NodeState(), replace(LAST, time=at(2), window=1)
    state.measured([("a", signal(LAST)), ("b", signal(LAST))], START, 5)
    assert state.stalled({"unmanaged": second}) == []
    assert state.stalled({"a": second}) == [replace(signal(second), urgent=True), signal(LAST)]
    assert state.stalled({"b": second}) == [signal(second), replace(signal(second), urgent=True)]


def delivery(age=0, *, node="a", urgent=False, sequence=0, usage_age=None):
    time = clock.now() - timedelta(seconds=age)
    usage = replace(LAST, time=time if usage_age is None else at(-usage_age))
    message = NodeReadings("a", time, (ContainerReading("id", usage),), urgent)
    return Delivery(READINGS.name(node, message.subject_values[1]), msgspec.json.encode(message), sequence, {})


@pytest.mark.parametrize("age", [100, -100], ids=["silent", "its clock is ahead"])
def test_an_agent_is_believed_only_while_its_reports_are_fresh(age):
    cache = ReadingsCache(30, print)
    cache.accept(delivery(age))
    assert (cache.on("a"), cache.on("b"), cache.coverage(["a", "b"]).silent) == ({}, {}, ("a",))
    cache.accept(delivery())
    assert (list(cache.on("a")), cache.coverage(["a", "b"]).reporting) == (["id"], 1)


def test_only_a_live_and_fresh_stall_is_passed_on():
    stalls = []
    cache = ReadingsCache(30, stalls.append)
    for each in (delivery(urgent=True, sequence=7), delivery(100, urgent=True), delivery(urgent=True)):
        cache.accept(each)
    assert len(stalls) == 1


@pytest.mark.parametrize("wrong", [{"node": "b"}, {"usage_age": -3600}], ids=["another node", "a usage of the future"])
def test_a_message_at_odds_with_itself_is_refused(wrong):
    with pytest.raises(ValueError, match=r"subject|another time"):
        ReadingsCache(5, print).accept(delivery(**wrong))


@pytest.mark.parametrize("wrong", [{"window": 0}, {"peak_cores": 1e9}, {"cpu_pressure": 2}, {"memory_needed": 2**60}])
def test_figures_that_no_kernel_gives_are_refused(wrong):
    with pytest.raises(MalformedError):
        plausible_kernel_usage(replace(LAST, **wrong))
