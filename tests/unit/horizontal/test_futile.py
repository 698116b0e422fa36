"""Specs that are valid and can never act."""

import msgspec
import pytest

from tests.builders import NOW, member, sla
from tests.unit.horizontal.objects import autoscaler, pod, target, workload
from tests.unit.horizontal.specs import checker, cron, dynamic, external, gray, reactive, resource, static, window
from trimtab.api.horizontal.portrait import PortraitSpec
from trimtab.api.meta import find_condition
from trimtab.matching.managed_pod import Coverage
from trimtab.matching.sla_policy import policy_of, unsupported_fields
from trimtab_aggregator import report
from trimtab_horizontal import futile
from trimtab_horizontal.agreement.plan import overruled, with_our_provider
from trimtab_horizontal.portrait.proposals import Tuning, why_never_over

QUEUE = external("queue", averageValue=5)
DAY, REACTIVE = window("0 8 * * *", "0 20 * * *", 6), dynamic(reactive(QUEUE))
OFF = {"disabled": True}

AUTOSCALERS = {
    "is empty": autoscaler(),
    "no provider can change": autoscaler(REACTIVE, minReplicas=20),
    "0 is never reached": autoscaler(REACTIVE, minReplicas=0),
    "[1] can never decide: the Static spec.portraitProviders[0] has a higher": autoscaler(static(2, 5), REACTIVE),
    "at least as many": autoscaler(static(6), cron(DAY)),
    "only while the Reactive provider fails": autoscaler(cron(DAY, priority=0), REACTIVE),
    "crons[0] never opens": autoscaler(cron(window("@daily", "0 0 * * *", 3))),
    "crons[1] never opens": autoscaler(cron(DAY, window("0 9 * * 1-5", "0 */3 * * *", 3, name="other"))),
    "outside the bounds": autoscaler(cron(DAY), maxReplicas=4),
    "cron is ignored: the type is Static": autoscaler(cron(DAY) | static(2)),
    "both directions": autoscaler(REACTIVE, behavior={"scaleUp": OFF, "scaleDown": OFF}),
    "that direction is disabled": autoscaler(REACTIVE, behavior={"scaleUp": gray("Online", 10, 5)["scaleUp"] | OFF}),
    "can only pause": autoscaler(REACTIVE, stabilityCheckers=[checker("Rollback", QUEUE)]),
}


@pytest.mark.parametrize(("words", "subject"), AUTOSCALERS.items(), ids=list(AUTOSCALERS))
def test_an_autoscaler(words, subject):
    (note,) = futile.in_autoscaler(subject.spec)
    assert words in note


def test_floors_fallbacks_and_overrides_are_in_order():
    weekend = window("0 0 * * 6", "0 0 * * 1", 2)
    subject = autoscaler(static(9, 0), static(2), cron(DAY), cron(weekend, priority=2), REACTIVE)
    assert [note.partition(":")[0] for note in futile.in_autoscaler(subject.spec)] == [
        "spec.portraitProviders[0] can never decide"
    ]


PORTRAITS = {
    "burst is ignored": reactive(QUEUE) | {"algorithm": {"type": "KubeHPA", "burst": {}}},
    "kubeHPA is ignored": {"portraitType": "Predictive", "algorithm": {"type": "Forecast", "kubeHPA": {}}},
    "metrics is ignored": {"portraitType": "Agreement", "algorithm": {"type": "Agreement"}, "metrics": [QUEUE]},
    "operator is ignored": reactive(QUEUE | {"operator": ">"}),
    "resource is ignored": reactive(resource(averageUtilization=50) | QUEUE),
}


@pytest.mark.parametrize(("words", "spec"), PORTRAITS.items(), ids=list(PORTRAITS))
def test_a_portrait(words, spec):
    (note,) = futile.in_portrait(msgspec.convert(spec, PortraitSpec))
    assert words in note


TARGETS = {
    "within the tolerance of the limit": (resource(averageUtilization=95), True),
    "over the limit": (resource(averageValue="2"), True),
    "memory over its limit": (resource("memory", averageUtilization=120), True),
    "under the limit": (resource(averageUtilization=80), False),
    "not a resource": (QUEUE, False),
}


@pytest.mark.parametrize(("metric", "is_futile"), TARGETS.values(), ids=list(TARGETS))
def test_a_target_that_guaranteed_pods_cannot_exceed(metric, is_futile):
    assert bool(why_never_over(target(metric), workload([pod("a")]), Tuning())) == is_futile


ONE_CORE, FIXED_MEMORY = {"cpu": 1}, {"memory": "1Gi"}
AGREEMENTS = {
    "spec.survive: with": sla(maxReplicas=1, survive="Pod"),
    "spec.survive: only": sla(maxReplicas=5, survive="Zone", recommenderLogic="fixedGainControl"),
    "spec.moveAfterSeconds": sla(maxReplicas=1, moveAfterSeconds=60),
    "spec.scaleInSeconds": sla(minReplicas=3, maxReplicas=3, scaleInSeconds=60),
    "spec.warmUp.cpu": sla(maxResources=ONE_CORE, warmUp={"seconds": 60, "cpu": 2}),
    "spec.keepPeakPercent": sla(minResources=ONE_CORE, maxResources=ONE_CORE, maxReplicas=5, keepPeakPercent=50),
    "spec.memoryPolicy": sla(minResources=FIXED_MEMORY, maxResources=FIXED_MEMORY, memoryPolicy="GrowAndShrink"),
    "spec.metric": sla(minResources=ONE_CORE, maxResources=ONE_CORE),
    "spec.defaultResources.cpu": sla(defaultResources={"cpu": 2}, maxResources=ONE_CORE),
}


@pytest.mark.parametrize(("start", "subject"), AGREEMENTS.items(), ids=list(AGREEMENTS))
def test_an_sla(start, subject):
    (note,) = unsupported_fields(subject.spec, policy_of(subject.spec, ["sidecar"], "sidecar"))
    assert note.startswith(start)


def test_an_sla_whose_services_have_no_selector():
    status = report.status_of(sla(), member().policy, Coverage(1, selecting=False), [], NOW)
    assert find_condition(status.conditions, "Stalled").reason == "NoSelector"


OVERRULED = {
    "spec.paused": autoscaler(*with_our_provider([]), paused=True),
    "in Preview": autoscaler(*with_our_provider([]), scaleMode="Preview"),
    "higher priority": autoscaler(*with_our_provider([static(3, 2)])),
}


@pytest.mark.parametrize(("words", "subject"), OVERRULED.items(), ids=list(OVERRULED))
def test_an_ihpa_that_cannot_follow_its_sla(words, subject):
    assert words in overruled(subject).message
    assert overruled(autoscaler(*with_our_provider([static(3)]))) is None
