import pytest

from tests.builders import container, pod, quota, sidecar
from trimtab.api.size import UNBOUNDED, Amount
from trimtab.capacity.accounting import footprint
from trimtab.capacity.quota import headroom


def sized(cpu, **state):
    return pod("web", container(cpu=cpu), **state)


FOOTPRINTS = {
    "at rest": (sized(500), 500),
    "deferred": (sized(1500, in_force=500, resize="Deferred"), 1500),
    "infeasible": (sized(3000, in_force=500, resize="Infeasible"), 500),
    "shrinking": (sized(500, in_force=1500, allocated=500), 1500),
    "allocated more": (sized(500, allocated=1500), 1500),
    "succeeded": (sized(1500, phase="Succeeded"), 0),
    "failed": (sized(1500, phase="Failed"), 0),
    "terminating": (sized(500, metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"}), 500),
    "init peak after a sidecar": (sized(500, init=(sidecar("proxy", 200), container("setup", 1000))), 1200),
    "init peak before a sidecar": (sized(500, init=(container("setup", 1000), sidecar("proxy", 200))), 1000),
    "overhead": (sized(500, spec={"overhead": {"cpu": "250m"}}), 750),
    "pod-level resources": (sized(500, spec={"resources": {"requests": {"cpu": "2"}}}), 2000),
}


@pytest.mark.parametrize(("subject", "cpu"), FOOTPRINTS.values(), ids=list(FOOTPRINTS))
def test_footprint(subject, cpu):
    assert footprint(subject, "cpu") == cpu


def test_the_tightest_quota_counts():
    quotas = [
        quota({"cpu": "4", "limits.cpu": "9"}, {"cpu": "3", "limits.cpu": "3"}),
        quota({"requests.cpu": "3500m"}, {"requests.cpu": "3"}),
    ]
    assert headroom(pod(), "cpu", quotas) == Amount(500, 6000)
    assert headroom(pod(), "memory", quotas) == Amount(UNBOUNDED, UNBOUNDED)


def test_a_quota_that_is_overdrawn_or_not_yet_counted_leaves_no_room():
    assert headroom(pod(), "cpu", [quota({"cpu": "1"}, {"cpu": "3"})]).request == 0
    assert headroom(pod(), "cpu", [quota({"cpu": "1"}, {})]).request == 0


def selector(name, operator, *values):
    return {"scopeSelector": {"matchExpressions": [{"scopeName": name, "operator": operator, "values": values}]}}


ACROSS = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"namespaceSelector": {}}]}}
SCOPES = {
    "not terminating": ({"scopes": ["NotTerminating", "NotBestEffort"]}, {}, True),
    "terminating, without a deadline": ({"scopes": ["Terminating"]}, {}, False),
    "terminating": ({"scopes": ["Terminating"]}, {"activeDeadlineSeconds": 5}, True),
    "best effort": ({"scopes": ["BestEffort"]}, {}, False),
    "its priority class": (selector("PriorityClass", "In", "high"), {"priorityClassName": "high"}, True),
    "another priority class": (selector("PriorityClass", "In", "high"), {"priorityClassName": "low"}, False),
    "all but one class": (selector("PriorityClass", "NotIn", "high"), {}, True),
    "any class": (selector("PriorityClass", "Exists"), {}, False),
    "no affinity": ({"scopes": ["CrossNamespacePodAffinity"]}, {}, False),
    "affinity across namespaces": ({"scopes": ["CrossNamespacePodAffinity"]}, {"affinity": ACROSS}, True),
}


@pytest.mark.parametrize(("scope", "spec", "applies"), SCOPES.values(), ids=list(SCOPES))
def test_quota_scopes(scope, spec, applies):
    assert (headroom(pod(spec=spec), "cpu", [quota({"cpu": "2"}, {"cpu": "1"}, **scope)]).request == 1000) is applies
