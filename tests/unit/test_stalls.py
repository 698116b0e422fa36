"""What the step makes of a node agent's readings."""

from statistics import fmean, median

import pytest
from msgspec.structs import replace

from tests.unit.modelled_pod import PERIOD, at, by_latency, by_utilisation
from tests.unit.watched_pod import WatchedPod
from trimtab.api.size import Amount, Size
from trimtab.messages.nodescales import Binding
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.state import PodState
from trimtab.sizing.step import step

MI = 2**20
GUARANTEED = Amount(400, 400)
POLICIES = pytest.mark.parametrize("policy", [by_utilisation(), by_latency()], ids=["utilisation", "latency"])


def after(pod, second):
    return [resize for resize in pod.resizes if resize.time > second]


def test_a_small_guaranteed_pod_saves_and_keeps_room_for_its_bursts():
    def day(pod):
        for rate in (6, 6, 6, 9, 13, 18, 23, 27, 27, 23, 18, 13, 9, 6, 6, 6, 24, 24, 12, 12):
            pod.run(30, rate)
        return pod

    pod, twin = day(WatchedPod(by_utilisation(), 600)), day(WatchedPod(None, 600))
    assert pod.mean_request <= 360
    assert pod.late(0.25) - twin.late(0.25) <= 0.02
    assert not pod.harms


@POLICIES
def test_a_fourfold_step_is_in_the_cgroup_within_three_seconds(policy):
    pods = [WatchedPod(policy, 600, seed=seed).run(100 + seed, 6).run(10, 24) for seed in range(5)]
    assert median(after(pod, 100 + seed)[0].time - 100 - seed for seed, pod in enumerate(pods)) <= 3
    assert not any(pod.harms for pod in pods), "a surge is not the fault of the last shrink"


@POLICIES
@pytest.mark.parametrize(("template", "rate", "workers"), [(600, 6, 2), (1000, 60, 8)])
def test_a_step_settles_in_few_resizes_and_not_far_above_its_end(policy, template, rate, workers):
    pod = WatchedPod(policy, template, workers=workers).run(122, rate).run(100, 4 * rate)
    assert len([resize for resize in after(pod, 122) if resize.time < 152]) <= 4
    assert max(size.request for size in pod.sizes[122:]) <= 1.75 * pod.cpu.request


def test_a_burstable_request_follows_usage_and_its_limit_stays():
    pod = WatchedPod(by_utilisation(), 600, 1000)
    low = fmean(size.request for size in pod.run(180, 6).sizes[-30:])
    high = fmean(size.request for size in pod.run(90, 24).sizes[-30:])
    assert 48 / 0.7 <= low <= 2.5 * 48
    assert 192 / 0.7 <= high <= 2.5 * 192
    assert {size.limit for size in pod.sizes} == {1000}


def test_a_crowded_node_raises_the_request_until_it_is_calm_again():
    pod = WatchedPod(by_utilisation(), 1000, 2000).run(152, 15)
    calm = pod.cpu.request
    first = after(pod.run(120, 15, neighbours=1000), 152)[0]
    assert (first.time, first.binding) == (154, Binding.NODE_BUSY)
    assert min(size.request for size in pod.sizes[-60:]) > 1.5 * calm
    assert pod.run(90, 15).cpu.request < 1.5 * calm
    assert {size.limit for size in pod.sizes} == {2000}


class Container:
    """One that has run calmly for a minute, and is told readings one by one."""

    def __init__(self, policy=None, cpu=GUARANTEED, **calm):
        size = Size(cpu, Amount(200 * MI, 200 * MI))
        self.facts = ContainerFacts(size, cpu.request, at(0), size, is_guaranteed=cpu.request == cpu.limit)
        self.policy, self.state, self.now, self.sample = policy or by_utilisation(), PodState(), 100, None
        self.calm = {
            "cores": 0.24,
            "peak_cores": 0.3,
            "quota": cpu.limit / 1000 or None,
            "throttled": 0,
            "throttled_time": 0,
            "cpu_pressure": 0,
            "node_busy": 0.3,
            "memory": 100 * MI,
            "memory_needed": 100 * MI,
            "memory_pressure": 0,
            "oom_kills": 0,
        } | calm
        for _ in range(12):
            self.read(PERIOD)

    def read(self, window, **figures):
        self.now += window
        if self.policy.has_latency and window == PERIOD:
            self.sample = Sample(at(self.now), PERIOD, 0.03, 30, 0, 1)
        return self.tell(Usage(at(self.now), window, **self.calm | figures))

    def tell(self, usage):
        self.usage, seen = usage, Observation(self.policy, self.facts, self.sample, usage)
        return step([(seen, self.state)], at(self.now), PERIOD)[0]

    def resize(self, **amounts):
        size = replace(self.facts.size, **amounts)
        self.facts = self.facts._replace(size=size, cpu=size.cpu.request)


STARVED = {"cores": 0.4, "throttled": 1, "throttled_time": 0.6, "cpu_pressure": 0.6}
CROWDED = {"cores": 0.3, "cpu_pressure": 0.6, "node_busy": 1}


@POLICIES
def test_its_own_quota_raises_the_limit_before_any_new_sample(policy):
    proposal = Container(policy, Amount(350, 400)).read(1, **STARVED, node_busy=1)
    assert (proposal.least_limit, proposal.binding) == (800, Binding.THROTTLED)
    assert proposal.cpu <= 400
    assert proposal.stall == "100% of its periods ran out of a quota of 400m"
    assert proposal.usage.window == PERIOD, "the worst second is no measure of the load"


@POLICIES
def test_its_neighbours_raise_the_request_before_any_new_sample(policy):
    proposal = Container(policy, Amount(350, 2000)).read(1, **CROWDED)
    assert (proposal.cpu, proposal.least_limit, proposal.binding) == (700, 2000, Binding.NODE_BUSY)
    assert proposal.stall == "with a request of 350m it waited 60% of the time"


def test_with_no_pressure_files_use_beyond_the_request_on_a_full_node_is_crowding():
    container = Container(cpu=Amount(350, 0), cpu_pressure=None, throttled=None, throttled_time=None)
    assert container.read(1, cores=0.5, node_busy=0.6).binding != Binding.NODE_BUSY
    proposal = container.read(1, cores=0.5, node_busy=0.99)
    assert (proposal.cpu, proposal.binding) == (750, Binding.NODE_BUSY)


def test_with_no_pressure_files_a_pod_that_gets_its_whole_quota_is_not_crowded():
    proposal = Container(cpu=Amount(350, 400), cpu_pressure=None).read(
        1, cores=0.4, throttled=1, throttled_time=0.6, node_busy=1
    )
    assert (proposal.least_limit, proposal.binding) == (800, Binding.THROTTLED)


def test_what_it_uses_to_work_off_a_backlog_is_not_taken_for_load():
    container = Container()
    grown = container.read(1, **STARVED).cpu
    container.resize(cpu=Amount(grown, grown))
    assert container.read(PERIOD, cores=0.75, quota=0.8).cpu == grown


NO_STALLS = {
    "one costly request": {"cores": 0.1, "throttled": 0.6, "throttled_time": 0.2},
    "short waits": {"cores": 0.3, "throttled": 0.3, "throttled_time": 0.04},
    "threads that wait for one another on an idle node": CROWDED | {"node_busy": 0.4},
    "a request that covers all it could use": {"cores": 0.02, "cpu_pressure": 0.3, "node_busy": 1},
}


@pytest.mark.parametrize("figures", NO_STALLS.values(), ids=list(NO_STALLS))
def test_what_is_no_stall_changes_nothing(figures):
    container = Container()
    before = container.read(PERIOD)
    assert container.read(1, **figures)[:3] == before[:3]


def test_a_period_in_which_requests_were_on_time_is_not_crowded():
    assert Container(by_latency(), Amount(350, 2000)).read(PERIOD, **CROWDED).binding != Binding.NODE_BUSY


@pytest.mark.parametrize("figures", [STARVED, CROWDED], ids=["quota", "neighbours"])
def test_a_stall_is_answered_once(figures):
    container = Container()
    grown = container.read(1, **figures).cpu
    assert container.tell(container.usage).cpu == grown > 400
    container.resize(cpu=Amount(grown, grown))
    container.now += 1
    assert container.tell(container.usage).cpu == grown
    container.now -= 2
    assert container.read(PERIOD, **figures, quota=grown / 1000).cpu <= 1.1 * grown, "its period began at the old size"


def test_a_stall_under_a_quota_that_the_status_does_not_show_yet_counts():
    container = Container()
    container.read(1, **STARVED)
    assert container.read(2, **STARVED | {"cores": 0.8, "quota": 0.8}).cpu == 1200


@pytest.mark.parametrize("figures", [STARVED | {"quota": 900}, CROWDED], ids=["quota", "neighbours"])
def test_one_wild_reading_does_not_take_a_node(figures):
    assert Container().read(1, **figures | {"cores": 900}).cpu <= 16 * 400


def test_no_size_changes_when_the_collector_takes_over():
    container = Container(cpu=Amount(600, 600), cores=0.05, memory=195 * MI)
    for _ in range(20):
        cpu = container.read(PERIOD, quota=container.facts.cpu / 1000).cpu
        container.resize(cpu=Amount(cpu, cpu))

    def without_agent(seconds):
        container.now += seconds
        return container.tell(Usage(at(container.now), 60, 0.05, memory=195 * MI))

    assert {(each.cpu, each.memory.request) for each in map(without_agent, [PERIOD] * 30)} == {(cpu, 200 * MI)}
    assert without_agent(60).cpu == 250 > cpu, "late usage needs room for a step"


MEMORY = {
    "cache that can be dropped": ({"memory": 199}, {}, 200),
    "need near the limit": ({"memory": 190, "memory_needed": 185}, {}, 222),
    "pressure at the limit": ({"memory": 190}, {"memory_pressure": 0.2}, 240),
    "pressure far under the limit": ({"memory": 60, "memory_needed": 50}, {"memory_pressure": 0.2}, 200),
    "a worker killed": ({}, {"oom_kills": 1}, 300),
}


@pytest.mark.parametrize(("mebibytes", "figures", "wanted"), MEMORY.values(), ids=list(MEMORY))
def test_memory(mebibytes, figures, wanted):
    container = Container(memory_needed=mebibytes.get("memory_needed", 100) * MI - 1)
    held = {name: amount * MI for name, amount in mebibytes.items()}
    assert container.read(1, **held, **figures).memory == Amount(wanted * MI, wanted * MI)
    container.resize(memory=Amount(wanted * MI, wanted * MI))
    container.now += 1
    container.tell(container.usage)
    container.now -= 2
    assert container.read(PERIOD, **held, **figures).memory.limit == wanted * MI, "it is answered once"


def test_a_fast_leak_stays_under_its_limit():
    container, needed, limits = Container(), 100 * MI, [200 * MI] * 2
    for _ in range(12):
        needed += 40 * MI
        assert needed < limits[-1]
        memory = container.read(PERIOD, memory=needed, memory_needed=needed).memory
        container.resize(memory=memory)
        limits.append(memory.limit)
    assert limits[-1] < 2 * needed


def test_kills_from_before_it_was_watched_and_a_counter_that_restarts_are_no_news():
    container = Container(oom_kills=3)
    assert container.read(PERIOD, oom_kills=0).memory.limit == 200 * MI


def test_a_kill_that_both_the_agent_and_the_kubelet_report_is_answered_once():
    container = Container()
    container.resize(memory=container.read(1, oom_kills=1).memory)
    container.facts = container.facts._replace(ended_at=at(container.now), was_oom_killed=True)
    assert container.read(PERIOD).memory.limit == 300 * MI
