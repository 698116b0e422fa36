"""Other targets, memory, and the rules that look beyond one pod's sample."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.builders import MI, NOW, container, entry, member, node, pod, scales, sla
from trimtab.api.pod import ContainerState, Terminated
from trimtab.api.size import Amount
from trimtab.capacity.cohort import Cohort, carriers
from trimtab.errors import InputError
from trimtab.matching.sla_policy import policy_of
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.memory import memory_for
from trimtab.sizing.peak import Peak
from trimtab.sizing.state import WorkloadState
from trimtab.sizing.targets import mean_target
from trimtab_contention.plan import grant
from trimtab_recommender.caps import Rules
from trimtab_recommender.cohorts import cohort_of
from trimtab_recommender.plan import MeasuredPod, propose


class Loop:
    """One pod whose every proposal is granted. A request costs 20 ms."""

    def __init__(self, cpu=2000, state=None, **spec):
        self.cpu, self.memory, self.state, self.spec = cpu, "128Mi", state or {}, spec
        self.tracks, self.workload, self.now = {}, WorkloadState(), NOW

    def run(self, steps, rate=20, *, latency=0.03, cores=None, used=None, edit=None, seconds=5, in_flight=None, **seen):
        size, fixed_usage = seen.pop("size", None), seen.pop("usage", None)
        for step in range(steps):
            self.cpu = size or self.cpu
            self.now += timedelta(seconds=seconds)
            subject = pod("web", container(cpu=self.cpu, memory=self.memory, memory_limit=self.memory), **self.state)
            sample = Sample(self.now, 5, latency, rate, 0, in_flight(step) if in_flight else rate * latency)
            usage = fixed_usage or Usage(self.now, 5, rate * 0.02 if cores is None else cores, used)
            observation = MeasuredPod(
                member((edit or (lambda each: each))(subject), **self.spec),
                Rules(),
                sample,
                usage,
                workload=self.workload,
                **seen,
            )
            (self.entry,), self.tracks = propose([observation], self.tracks, self.now, 5)
            self.cpu, self.memory = self.entry.capped.cpu.request, str(self.entry.capped.memory.request)
        return self.entry


NEW = {"ready_since": None}


def test_a_new_pod_takes_its_siblings_size_before_it_is_ready():
    proposed = Loop(1000, NEW).run(1, 0, cohort=Cohort(3, millicores=4000, memory=256 * MI))
    assert (proposed.capped.cpu.request, proposed.capped.memory.request, proposed.binding) == (
        4000,
        256 * MI,
        "Starting",
    )


@pytest.mark.parametrize(("ready_for", "follows"), [(1, True), (6, True), (60, False)])
def test_so_does_one_that_is_already_ready_when_it_is_first_seen(ready_for, follows):
    new = Loop(1000, {"ready_since": NOW + timedelta(seconds=5 - ready_for)})
    assert (new.run(1, cohort=Cohort(3, millicores=4000)).capped.cpu.request == 4000) == follows


def test_and_then_what_they_know_so_that_it_need_not_wait_to_shrink():
    elder, new = Loop(), Loop(2000, {"ready_since": NOW + timedelta(seconds=100), "metadata": {"uid": "new"}})
    elder.run(20)
    new.workload, new.now = elder.workload, elder.now - timedelta(seconds=1)
    assert new.run(5, cohort=Cohort(millicores=2000)).capped.cpu.request < 2000


HOLDS = {
    "during a rollout": ({"cohort": Cohort(rolling=True)}, {}, "Rollout"),
    "where it could not grow back": ({"cohort": Cohort(counted=True), "crowded": True}, {}, "Crowded"),
    "while it warms up": ({}, {"warmUp": {"seconds": 3600}}, "Starting"),
}


@pytest.mark.parametrize(("seen", "spec", "binding"), HOLDS.values(), ids=list(HOLDS))
def test_it_is_not_shrunk(seen, spec, binding):
    proposed = Loop(state={"ready_since": NOW}, **spec).run(20, **seen)
    assert (proposed.capped.cpu.request, proposed.binding) == (2000, binding)


def test_a_warm_up_has_a_floor_and_what_it_burns_is_not_taken_for_load():
    loop = Loop(500, {"ready_since": NOW}, warmUp={"seconds": 60, "cpu": 2})
    assert loop.run(12, cores=2).capped.cpu.request == 2000
    assert loop.run(30).capped.cpu.request < 1000


def test_the_pods_that_stay_grow_before_a_scale_in():
    loop = Loop()
    before = loop.run(30, cohort=Cohort(4)).capped.cpu.request
    assert before < 800 < loop.run(1, cohort=Cohort(4, staying=2)).capped.cpu.request


CARRIERS = {
    "all, with no loss to survive": (Cohort(9), "", 9),
    "two of three zones": (Cohort(9, fullest=(("a", 3), ("b", 3))), "a", 6),
    "and of the pods that stay": (Cohort(9, staying=6, fullest=(("a", 3), ("b", 3))), "c", 4),
    "alone, once the fuller zone is lost": (Cohort(8, fullest=(("a", 7), ("b", 1))), "b", 1),
    "its own zone's loss asks nothing of it": (Cohort(8, fullest=(("a", 7), ("b", 1))), "a", 7),
    "nor does that of the only zone": (Cohort(8, fullest=(("a", 8),)), "a", 8),
}


@pytest.mark.parametrize(("cohort", "domain", "pods"), CARRIERS.values(), ids=list(CARRIERS))
def test_the_pods_that_must_be_able_to_carry_the_load(cohort, domain, pods):
    assert carriers(cohort, domain) == pods


def test_a_floor_at_a_share_of_the_recent_peak():
    loop = Loop(3000, keepPeakPercent=50)
    loop.run(10, 100)
    proposed = loop.run(60, 5)
    assert (proposed.capped.cpu.request, proposed.binding) == (pytest.approx(1050, abs=20), "RecentPeak")


@pytest.mark.parametrize(("piling_up", "binding", "most"), [(100, "ThreadBound", 2200), (0, "NotCPUBound", None)])
def test_threads_that_cannot_use_more_are_told_from_a_slow_dependency(piling_up, binding, most):
    proposed = Loop(4000).run(8, 100, latency=2, in_flight=lambda step: 200 + piling_up * step)
    assert (proposed.binding, proposed.most) == (binding, most)


@pytest.mark.parametrize("slow_for", [0, 4])
def test_nor_are_they_blamed_on_usage_from_before_the_pod_grew(slow_for):
    loop = Loop(1000)
    loop.run(6, 40)
    loop.run(slow_for, 50, latency=2, cores=1, in_flight=lambda step: 200 + 100 * step, size=1000)
    stale = Usage(loop.now, 15, 1)
    proposed = loop.run(4, 130, latency=2, in_flight=lambda step: 600 + 100 * step, size=2600, usage=stale)
    assert (proposed.most, proposed.capped.cpu.request >= 2600) == (None, True)


def test_utilisation_alone_is_a_target():
    loop = Loop(4000, metric={"cpuUtilization": 50})
    assert loop.run(30, cores=1).capped.cpu.request == pytest.approx(2000, rel=0.05)
    assert loop.run(30, cores=1.5).capped.cpu.request == pytest.approx(3000, rel=0.05)


def test_beside_a_latency_it_is_a_ceiling():
    loop = Loop(metric={"responseTime": "200m", "cpuUtilization": 40})
    assert loop.run(30, 100).capped.cpu.request == pytest.approx(5000, rel=0.08)


@pytest.mark.parametrize(("mean", "p95", "target"), [(0.05, 0.15, 0.1), (0.1, 0.3, 0.1), (0.2, 1.2, 0.05), (0, 0, 0.1)])
def test_a_percentile_as_a_mean(mean, p95, target):
    assert mean_target(0.3, 95, Sample(NOW, 5, mean, 10, percentile_time=p95)) == pytest.approx(target, rel=0.01)


INVALID = {
    "spec.metric.percentile: the source sidecar has no histogram": {"metric": {"responseTime": 1, "percentile": 95}},
    "spec.metric.percentile: 0.99 is not between": {"metric": {"responseTime": 1, "percentile": 0.99}},
    "spec.metric.cpuUtilization": {"metric": {"cpuUtilization": 100}},
    "spec.warmUp.cpu": {"warmUp": {"cpu": "-1"}},
    "spec.maxReplicas": {"maxReplicas": 0},
}


@pytest.mark.parametrize(("words", "spec"), INVALID.items())
def test_invalid_fields_are_named(words, spec):
    with pytest.raises(InputError, match=words):
        policy_of(sla(**spec).spec, ["sidecar"], "sidecar", ["istio"])


MEMORY = {
    "rests": (Amount(100, 100), 80, {}, Amount(100, 100)),
    "grows before it is full": (Amount(100, 100), 95, {}, Amount(114, 114)),
    "a request grows within its limit": (Amount(100, 1000), 500, {}, Amount(600, 1000)),
    "gains no limit": (Amount(100), 500, {}, Amount(600)),
    "never shrinks unasked": (Amount(1000, 1000), 100, {}, Amount(1000, 1000)),
    "shrinks when asked": (Amount(1000), 100, {"may_shrink": True}, Amount(120)),
    "half as much again after a kill": (Amount(500, 1000), 0, {"killed_at": 1000 * MI}, Amount(1500, 1500)),
}


@pytest.mark.parametrize(("now", "peak", "context", "wanted"), MEMORY.values(), ids=list(MEMORY))
def test_memory(now, peak, context, wanted):
    assert memory_for(Amount(now.request * MI, now.limit * MI), peak * MI, **context) == Amount(
        wanted.request * MI, wanted.limit * MI
    )


@pytest.mark.parametrize(("minutes_ago", "memory"), [(1, 228), (60, 128)])
def test_a_recent_kill_is_answered_once(minutes_ago, memory):
    def killed(subject):
        last = ContainerState(terminated=Terminated(137, "OOMKilled", finished_at=NOW - timedelta(minutes=minutes_ago)))
        statuses = (replace(subject.status.container_statuses[0], last_state=last),)
        return replace(subject, status=replace(subject.status, container_statuses=statuses))

    assert Loop().run(5, edit=killed).capped.memory == Amount(memory * MI, memory * MI)


@pytest.mark.parametrize(
    ("spec", "memory"), [({}, 512), ({"maxResources": {"memory": "1Gi"}}, 1024), ({"memoryPolicy": "Fixed"}, 128)]
)
def test_a_leak_is_followed_only_so_far(spec, memory):
    assert Loop(**spec).run(3, used=4000 * MI).capped.memory.limit == memory * MI


def test_memory_shrinks_only_after_a_whole_day():
    loop = Loop(memoryPolicy="GrowAndShrink")
    assert loop.run(23, used=50 * MI, seconds=3600).capped.memory.limit == 128 * MI
    assert loop.run(3, used=50 * MI, seconds=3600).capped.memory.limit == 60 * MI


def test_a_peak_is_forgotten_after_a_day():
    peak = Peak()
    peak.note(0, 9)
    peak.note(25 * 3600, 1)
    assert (peak.highest, peak.complete) == (1, False)


def test_a_cohort():
    def made(name, cpu, revision, age, **state):
        metadata = {"labels": {"pod-template-hash": revision}, "creationTimestamp": NOW - timedelta(minutes=age)}
        return pod(name, container(cpu=cpu), metadata=metadata, **state)

    old = [made("a", 3000, "1", 60), made("b", 3100, "1", 60)]
    assert cohort_of(member(), [*old, made("c", 1000, "2", 0, **NEW)], lambda _: "", 7, NOW, 5) == Cohort(
        2, 7, 0, 3000, 128 * MI, True
    )
    assert not cohort_of(member(), [*old, made("canary", 1000, "2", 30)], lambda _: "", 7, NOW, 5).rolling


def test_the_pods_of_one_sla_share_their_nodes_room():
    pods = [pod(name) for name in "ab"]
    grants = grant(scales(entry(pods[0], 500), entry(pods[1], 500, most=800)), node(4000), pods, "proportional")
    assert [each.room for each in grants.entries] == [2000, 800]


def test_a_long_window_that_is_still_filling_does_not_inflate_a_slow_new_pod():
    tracks, cpu, sizes = {}, 300, []
    for second in range(5, 120, 5):
        now, subject = NOW + timedelta(seconds=second), member(pod("web", container(cpu=cpu), ready_since=NOW))
        sample, usage = Sample(now, 60, 0.33 if second < 40 else 0.1, 12 * min(second / 60, 1)), Usage(now, 3, 0.24)
        (proposed,), tracks = propose([MeasuredPod(subject, Rules(), sample, usage)], tracks, now, 5)
        sizes.append(cpu := proposed.capped.cpu.request)
    assert 300 < max(sizes) < 1200


def test_a_recommender_that_is_behind_puts_off_only_what_can_wait():
    def size_after(rate, **seen):
        loop = Loop()
        settled = loop.run(40, 100).capped.cpu.request
        return loop.run(20, rate, **seen).capped.cpu.request / settled

    assert 1 < size_after(105) <= 1.1
    assert size_after(105, hurried=True) == 1
    assert size_after(130, hurried=True) > 1.2
    assert size_after(70) < 0.8
    assert size_after(70, hurried=True) == 1
    assert size_after(70, hurried=True, crowded=True) < 0.8


def test_no_pod_shrinks_while_traffic_still_goes_to_peers_that_have_left():
    loop = Loop()
    ready_for_three = loop.run(40, 20, cohort=Cohort(6, staying=3)).capped.cpu.request
    left = Cohort(3, changed_at=loop.now.timestamp())
    assert loop.run(8, 20, cohort=left).capped.cpu.request == ready_for_three
    assert loop.run(4, 20, cohort=left).capped.cpu.request < 0.8 * ready_for_three
