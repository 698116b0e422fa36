"""From observations to entries, and from entries to reports."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.builders import NOW, container, entry, member, pod, sla
from trimtab.api.meta import find_condition
from trimtab.api.size import Amount
from trimtab.matching.managed_pod import Coverage
from trimtab.messages.samples import Sample, Usage
from trimtab_aggregator import report
from trimtab_aggregator.podscales import is_outdated, pod_scale_of
from trimtab_recommender.caps import Rules
from trimtab_recommender.plan import MeasuredPod, propose

FIXED = {"recommenderLogic": "fixedGainControl"}


class Loop:
    def __init__(self):
        self.tracks, self.now = {}, NOW

    def step(self, subject, response_time=None, *, age=0, cores=None):
        self.now += timedelta(seconds=5)
        sample = None if response_time is None else Sample(self.now - timedelta(seconds=age), 5, response_time, 20)
        usage = None if cores is None else Usage(self.now, 5, cores)
        (proposed,), self.tracks = propose([MeasuredPod(subject, Rules(), sample, usage)], self.tracks, self.now, 5)
        return proposed


def sized(cpu, **state):
    return pod("web", container(cpu=cpu), **state)


def test_starts_from_the_size_in_force_not_from_the_default():
    assert Loop().step(member(sized(1000), defaultResources={"cpu": "250m"}, **FIXED), 0.4).desired == 1300


def test_the_default_is_for_a_missing_request():
    bare = member(pod("web", container(cpu=None)), defaultResources={"cpu": "250m"})
    assert Loop().step(bare).capped.cpu == Amount(250)


def test_holds_without_a_sample():
    loop = Loop()
    loop.step(member(**FIXED), 0.01)
    proposed = loop.step(member(**FIXED))
    assert (proposed.capped, proposed.held, proposed.binding) == (proposed.applied, True, "NoSamples")


@pytest.mark.parametrize(("ready_for", "grows"), [(3, False), (60, True)])
def test_usage_from_before_a_pod_was_ready_is_not_taken_for_load(ready_for, grows):
    subject = member(sized(400, ready_since=NOW + timedelta(seconds=5 - ready_for)))
    assert (Loop().step(subject, 0.03, cores=0.4).desired > 400) is grows


def test_never_acts_twice_on_one_sample():
    loop = Loop()
    assert loop.step(member(sized(1000), **FIXED), 0.4).desired == 1300
    assert loop.step(member(sized(1300), **FIXED), 0.4, age=5).desired == 1300


def test_an_old_decision_does_not_undo_a_resize_by_hand():
    loop = Loop()
    loop.step(member(sized(500), **FIXED), 0.4)
    proposed = loop.step(member(sized(3000), **FIXED), 0.4, age=5)
    assert (proposed.capped.cpu.request, proposed.held) == (3000, True)


def test_does_not_climb_while_the_kubelet_applies_nothing():
    loop = Loop()
    loop.step(member(sized(1000), **FIXED), 0.4)
    for _ in range(10):
        proposed = loop.step(member(sized(1300, in_force=1000), **FIXED), 0.4)
    assert (proposed.capped.cpu.request, proposed.binding) == (1300, "Resizing")


def test_state_goes_with_the_pod_and_with_the_logic():
    loop = Loop()
    loop.step(member(sized(1000), **FIXED), 0.4)
    assert loop.step(member(sized(1000), recommenderLogic="adaptiveGainControl"), 0.4).desired == 1300
    assert (
        loop.step(member(sized(1000, metadata={"uid": "new"}), recommenderLogic="adaptiveGainControl"), 0.4).desired
        == 1300
    )
    assert len(loop.tracks) == 1


@pytest.mark.parametrize("logic", ["fixedGainControl", "adaptiveGainControl", "queueModel"])
@pytest.mark.parametrize("response_time", [20, 0.002])
def test_capped_stays_within_bounds(logic, response_time):
    loop, cpu = Loop(), 1500
    for _ in range(200):
        subject = member(sized(cpu), recommenderLogic=logic, minResources={"cpu": 1}, maxResources={"cpu": 2})
        cpu = loop.step(subject, response_time).capped.cpu.request
        assert 1000 <= cpu <= 2000
    assert cpu == (2000 if response_time > 1 else 1000)


def test_the_limit_ratio_survives_a_spell_at_the_maximum():
    loop, spec = Loop(), {"maxResources": {"cpu": 2}, **FIXED}
    loop.step(member(pod("web", container(cpu=500, limit=1000)), **spec), 0.2)
    assert loop.step(member(pod("web", container(cpu=1200, limit=2000)), **spec), 0.01).capped.cpu == Amount(840, 1680)


def measured(name, response_time, requests, **fields):
    subject = member(pod(name))
    sample = Sample(NOW, 30, response_time, requests / 30, bucket_ratio=fields.pop("bucket_ratio", None))
    return subject, entry(subject.pod, 500, granted=True, sample=sample, urgency=response_time / 0.2, **fields)


def status(*pods, previous=None):
    managed_pods, entries = zip(*pods, strict=True)
    return report.status_of(sla(status=previous), managed_pods[0].policy, Coverage(1, list(managed_pods)), entries, NOW)


def test_the_mean_is_weighted_by_requests():
    found = status(measured("a", 0.1, 300), measured("b", 0.4, 100, binding="MaxResources"))
    assert (found.target, found.observed, found.pods, found.cpu, found.binding) == (
        "200ms",
        "175ms",
        2,
        "1",
        "MaxResources",
    )
    assert find_condition(found.conditions, "TargetMet").status == "True"


@pytest.mark.parametrize("binding", ["NotCPUBound", "NodeFull", "Quota", "MaxResources"])
def test_a_missed_target_says_why(binding):
    met = find_condition(status(measured("a", 1, 300, binding=binding)).conditions, "TargetMet")
    assert (met.status, met.reason) == ("False", binding)


@pytest.mark.parametrize(
    ("figures", "reason"),
    [({"requests": 2}, "TooFewRequests"), ({"requests": 99, "bucket_ratio": 2.5}, "CoarseBuckets")],
)
def test_doubtful_samples_are_reported(figures, reason):
    assert find_condition(status(measured("a", 0.1, **figures)).conditions, "SamplesUnreliable").reason == reason


@pytest.mark.parametrize(("response_time", "news"), [(0.05, False), (0.075, False), (0.15, True), (0.3, True)])
def test_jitter_is_not_news(response_time, news):
    old = status(measured("a", 0.05, 300))
    assert report.says_something_new(old, status(measured("a", response_time, 280), previous=old)) is news


def test_a_trickle_of_requests_is_not_news():
    old = status(measured("a", 0.1, 3))
    for figures in (measured("a", 0, 0, binding="Idle"), measured("a", 0.03, 9)):
        assert not report.says_something_new(old, status(figures, previous=old))


def test_pod_scales_follow_the_kosmos_conventions():
    subject = member()
    scale = pod_scale_of(subject, replace(entry(subject.pod, 800, granted=True), desired=900))
    assert (scale.key.name, scale.metadata.labels) == ("pod-web", {"app": "web", "system.autoscaler/node": "node"})
    assert [(owner.kind, owner.name, owner.controller) for owner in scale.metadata.owner_references] == [
        ("ServiceLevelAgreement", "web", False)
    ]
    assert (scale.spec.desired["cpu"], scale.status.capped["cpu"], scale.status.actual) == (
        "900m",
        "800m",
        {"cpu": "800m", "memory": "128Mi"},
    )
    assert not is_outdated(scale, pod_scale_of(subject, replace(entry(subject.pod, 800, granted=True), desired=950)))
    assert is_outdated(scale, pod_scale_of(subject, entry(subject.pod, 810, granted=True)))


def test_long_names_fit():
    scale = pod_scale_of(member(pod("p" * 253, spec={"nodeName": "n" * 100})), None)
    assert (len(scale.key.name), len(scale.metadata.labels["system.autoscaler/node"])) == (253, 63)
