"""From a pod's status and usage to its entry and its SLA's status, when something is wrong with it."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.builders import MI, NOW, ailing, container, entry, limit_range, member, pod, resources, sla
from trimtab.api import size_requests
from trimtab.api.meta import find_condition
from trimtab.api.size import Amount
from trimtab.matching.managed_pod import Coverage
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.state import WorkloadState
from trimtab_aggregator import report
from trimtab_recommender.caps import Rules
from trimtab_recommender.plan import MeasuredPod, propose

TARGETS = pytest.mark.parametrize("metric", [{"responseTime": "200m"}, {"cpuUtilization": 70}], ids=["latency", "cpu"])


class Loop:
    """One pod whose every proposal is granted."""

    def __init__(self, cpu, limit=None, *, template=None, memory="128Mi", rules=None, **spec):
        self.sizes = {"cpu": cpu, "limit": limit, "memory": memory, "memory_limit": memory}
        self.spec = {"template": template or resources(**self.sizes), **spec}
        self.tracks, self.workload, self.now, self.rules = {}, WorkloadState(), NOW, rules or Rules()

    def run(self, steps=1, *, rate=0, latency=0.03, cores=0.001, throttled=None, edit=None, state=None, **seen):
        for _ in range(steps):
            self.now += timedelta(seconds=5)
            subject = pod("web", container(**self.sizes), **(state or {}))
            self.member = member(edit(subject) if edit else subject, **self.spec)
            sample = Sample(self.now, 5, latency if rate else 0, rate, 0, rate * latency)
            usage = None if cores is None else Usage(self.now, 5, cores, 10 * MI, throttled)
            sample = sample if self.member.policy.has_latency else None
            measured = MeasuredPod(self.member, self.rules, sample, usage, workload=self.workload, **seen)
            (self.entry,), self.tracks = propose([measured], self.tracks, self.now, 5)
            cpu, memory = self.entry.capped.cpu, str(self.entry.capped.memory.limit)
            self.sizes = {"cpu": cpu.request, "limit": cpu.limit, "memory": memory, "memory_limit": memory}
        return self.entry

    def condition(self, type_):
        status = report.status_of(sla(), self.member.policy, Coverage(1, [self.member]), [self.entry], self.now)
        return find_condition(status.conditions, type_)


@TARGETS
@pytest.mark.parametrize(
    ("cpu", "limit", "spec", "end"),
    [
        (2000, None, {}, Amount(500, 500)),
        (300, None, {}, Amount(100, 100)),
        (50, None, {}, Amount(50, 50)),
        (2000, None, {"minResources": {"cpu": "40m"}}, Amount(40, 40)),
        (500, 1000, {}, Amount(25, 1000)),
        (500, 0, {}, Amount(25)),
    ],
)
def test_where_an_idle_pod_ends(metric, cpu, limit, spec, end):
    assert Loop(cpu, limit, metric=metric, **spec).run(80).capped.cpu == end


def test_a_limit_range_that_ties_the_request_to_the_limit_holds_up_the_request():
    ratio = limit_range({"type": "Container", "maxLimitRequestRatio": {"cpu": "4"}})
    assert Loop(500, 1000, rules=Rules([ratio])).run(80).capped.cpu == Amount(250, 1000)


@pytest.mark.parametrize(("limit", "end"), [(None, Amount(100, 100)), (12, Amount(25, 600))])
def test_a_pod_that_was_left_too_small_is_lifted_even_with_no_usage(limit, end):
    template = resources(300, limit and 600)
    assert Loop(6, limit, template=template).run(cores=None).capped.cpu == end


def test_a_full_node_takes_from_the_request_and_leaves_the_templates_limit():
    proposed = Loop(500, 1000).run()
    assert proposed.cpu_at(100) == Amount(100, 1000)


PRESSURES = {
    "usage at the limit": ({"cores": 0.299}, 600),
    "throttled in a third of the periods": ({"cores": 0.15, "throttled": 0.35}, 450),
    "in over half": ({"cores": 0.15, "throttled": 0.6}, 600),
}


@TARGETS
@pytest.mark.parametrize(("request_", "limit"), [(300, None), (299, 300)], ids=["Guaranteed", "Burstable"])
@pytest.mark.parametrize(("usage", "least"), PRESSURES.values(), ids=list(PRESSURES))
def test_pressure_grows_the_limit_at_once_with_no_requests_at_all(metric, request_, limit, usage, least):
    proposed = Loop(request_, limit, metric=metric).run(**usage)
    assert proposed.capped.cpu.limit >= least
    assert limit or proposed.binding == "Throttled"


def test_it_does_not_shrink_straight_back_to_the_limit_that_throttled_it():
    loop = Loop(300)
    loop.run(cores=0.1, throttled=0.4)
    assert loop.run(80, cores=0.1, throttled=0).capped.cpu.limit == 375


def test_throttling_that_leaves_the_latency_on_target_and_the_pod_mostly_idle_only_holds_it():
    assert Loop(600).run(20, rate=1, latency=0.12, cores=0.05, throttled=0.5).capped.cpu.limit == 600


def test_a_request_costs_no_more_than_the_pod_could_use_while_it_lasts():
    loop = Loop(500, 0)
    loop.run(20, rate=0.2, latency=0.001, cores=0.02)
    woken = loop.run(1, rate=21, latency=0.001, cores=0.02)
    assert (woken.cost <= 0.00125, woken.desired < 150) == (True, True)


def test_what_a_slow_pod_was_given_before_its_usage_was_known_is_taken_back():
    loop = Loop(200)
    for latency in (1.8, 0.9, 0.45, 0.3):
        grown = loop.run(rate=5, latency=latency, cores=None)
    proposed = loop.run(20, rate=5, latency=0.3, cores=0.006)
    assert (grown.desired > 800, proposed.desired <= 250, proposed.binding) == (True, True, "NotCPUBound")


def test_work_that_no_request_accounts_for_is_sized_for():
    proposed = Loop(4000, 0).run(60, rate=2, latency=0.001, cores=1.5)
    assert (1.05 * 1500 <= proposed.desired <= 1.4 * 1500, proposed.binding) == (True, "Background")


AILMENTS = {
    "restarting": lambda now: {"ended": now},
    "in a crash loop": lambda now: {"ended": now, "running": False, "restarts": 4},
    "unready": lambda now: {"unready_since": now},
}


@TARGETS
@pytest.mark.parametrize("ailment", AILMENTS.values(), ids=list(AILMENTS))
def test_an_unhealthy_pod_gets_its_template_and_the_status_says_so(metric, ailment):
    loop = Loop(2000, metric=metric)
    loop.run(80)
    assert loop.run(edit=lambda each: ailing(each, **ailment(loop.now))).capped.cpu == Amount(2000, 2000)
    assert [loop.condition(type_).status for type_ in ("Ready", "TargetMet", "PodsUnhealthy")] == [
        "False",
        "False",
        "True",
    ]


def test_a_crash_loop_is_named_though_the_other_pods_meet_the_target():
    managed_pods = [member(pod("well")), member(ailing(pod("ill"), ended=NOW, reason="OOMKilled", running=False))]
    entries = [entry(managed_pods[0].pod, 500, granted=True, sample=Sample(NOW, 5, 0.01, 100))]
    met = find_condition(
        report.status_of(sla(), managed_pods[0].policy, Coverage(1, managed_pods), entries, NOW).conditions, "TargetMet"
    )
    assert (met.status, met.reason) == ("False", "CrashLoop")
    assert met.message == "pod ill is in a crash loop: its container api ended with OOMKilled, exit code 137"


def test_a_preview_says_that_it_is_learning():
    loop = Loop(2000, mode="Preview")
    assert (loop.run(2, rate=20, cores=0.1).binding, "learning" in loop.condition("Ready").message) == (
        "Learning",
        True,
    )
    assert (loop.run(20, rate=20, cores=0.1).binding, "learning" in loop.condition("Ready").message) == ("Floor", False)


def test_a_container_that_is_killed_as_it_starts_gets_more_memory():
    loop = Loop(500)
    proposed = loop.run(cores=None, edit=lambda each: ailing(each, ended=NOW, reason="OOMKilled", running=False))
    assert (proposed.capped.memory.limit, proposed.rollback) == (228 * MI, None)


def test_memory_that_we_took_comes_back_after_a_kill():
    loop = Loop(500, template=resources(500, memory="1Gi", memory_limit="1Gi"))
    proposed = loop.run(edit=lambda each: ailing(each, ended=NOW, reason="OOMKilled"))
    assert (proposed.capped.memory.limit, proposed.rollback.symptom) == (1024 * MI, "OOMKill")


@pytest.mark.parametrize(("throttled", "end", "binding"), [(0.2, 750, "RolledBack"), (0, 500, "Floor")])
def test_a_failed_probe_brings_the_template_back_and_sets_a_floor_if_cpu_was_short(throttled, end, binding):
    loop = Loop(2000)
    loop.run(80, throttled=0)
    failed_at = loop.now
    assert loop.run(throttled=throttled, probe_failed_at=failed_at).capped.cpu.request == 2000
    proposed = loop.run(80, throttled=0, probe_failed_at=failed_at)
    assert (proposed.capped.cpu.request, proposed.binding) == (end, binding)
    assert getattr(loop.condition("RolledBack"), "reason", None) == ("FailedProbe" if throttled else None)


def test_the_floor_holds_for_the_workloads_next_pod():
    loop = Loop(2000)
    loop.run(80, throttled=0)
    loop.run(throttled=0.2, probe_failed_at=loop.now)
    assert loop.run(80, throttled=0, state={"metadata": {"uid": "next"}}).capped.cpu.request == 750


def test_a_shrink_that_misses_the_target_under_the_same_load_is_taken_back_and_not_repeated():
    loop, sizes = Loop(4000), []
    for _ in range(120):
        is_too_small = loop.sizes["cpu"] < 1500
        usage = {"rate": 47, "latency": 0.3, "throttled": 0.3} if is_too_small else {"rate": 50, "throttled": 0}
        sizes.append(loop.run(cores=1, **usage).capped.cpu.request)
    assert sum(size < 1500 for size in sizes) == 1
    assert loop.condition("RolledBack").reason == "MissedTarget"


def test_a_parked_pod_is_not_our_harm():
    def parked(subject):
        annotations = {size_requests.STANDBY: size_requests.park(subject)}
        return ailing(replace(subject, metadata=replace(subject.metadata, annotations=annotations)), ended=NOW)

    assert Loop(50, template=resources(2000)).run(edit=parked).rollback is None
