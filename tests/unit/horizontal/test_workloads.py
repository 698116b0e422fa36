"""Which pods are a workload's, and which workload is a pod's."""

import msgspec
import pytest

from tests.unit.horizontal.objects import pod
from trimtab.api.horizontal.fields import Reference
from trimtab.api.kinds import DEPLOYMENT, POD, REPLICA_SET, STATEFUL_SET
from trimtab.api.meta import Object
from trimtab.api.selector_text import parse_selector
from trimtab.metrics.rules import PodNamePattern
from trimtab.runtime.cache import Cache
from trimtab_horizontal.agreement.plan import counted_workload, workloads_of
from trimtab_horizontal.workloads import Workloads


def under(kind, name, uid=None):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid or name, "controller": True}
    return {"ownerReferences": [owner]}


def workloads_with(*pods, patterns=()):
    cache = Cache((POD, REPLICA_SET, DEPLOYMENT, STATEFUL_SET))
    workloads = Workloads(None, cache, None, patterns)
    for each in pods:
        cache[POD].put(each.key, each)
    return workloads


SELECTED = {"app=web": "ab", "app=web,tier=front": "a", "app in (web,db,web)": "abc", "!tier": "b", "app=none": ""}


@pytest.mark.parametrize(("selector", "names"), SELECTED.items(), ids=list(SELECTED))
def test_a_selector_finds_the_pods_of_its_namespace(selector, names):
    workloads = workloads_with(
        pod("a", metadata={"labels": {"app": "web", "tier": "front"}}),
        pod("b", metadata={"labels": {"app": "web"}}),
        pod("c", metadata={"labels": {"app": "db", "tier": "front"}}),
        pod("d", metadata={"labels": {"app": "web"}, "namespace": "other"}),
    )
    assert sorted(each.key.name for each in workloads.selected("shop", parse_selector(selector))) == list(names)


@pytest.mark.parametrize(
    ("patterns", "stranger"),
    [((), "big-web-1"), ((PodNamePattern("StatefulSet", "(eu-)?%s-.*", "apps"),), "eu-big-web-1")],
)
def test_a_pod_whose_name_fits_and_whose_owner_does_not_is_a_stranger(patterns, stranger):
    own = pod("big-web-0", metadata=under("StatefulSet", "big-web"))
    workloads = workloads_with(own, pod(stranger), pod("big-db-0"), patterns=patterns)
    assert workloads.pods_ever("shop", "apps", "StatefulSet", "big-web").strangers.replace("\\", "") == stranger


OWNERS = {
    "through a ReplicaSet": ([under("ReplicaSet", "web-new")], ["Deployment/web"]),
    "a ReplicaSet of its own": ([under("ReplicaSet", "alone")], ["ReplicaSet/alone"]),
    "a pod outlasts its ReplicaSet": (
        [under("ReplicaSet", "web-new"), under("ReplicaSet", "web-old")],
        ["Deployment/web"],
    ),
    "a pod outlasts a namesake of a ReplicaSet": (
        [under("ReplicaSet", "web-new"), under("ReplicaSet", "web-new", uid="earlier")],
        ["Deployment/web"],
    ),
    "a StatefulSet and a bare pod": ([under("StatefulSet", "db"), {}], ["None", "StatefulSet/db"]),
}


@pytest.mark.parametrize(("owners", "expected"), OWNERS.values(), ids=list(OWNERS))
def test_the_workloads_of_an_slas_pods(owners, expected):
    replica_sets = {
        name: msgspec.convert({"metadata": {"name": name, "uid": name} | above}, Object)
        for name, above in (("web-new", under("Deployment", "web")), ("alone", {}))
    }
    found = workloads_of([pod("any", metadata=each) for each in owners], lambda _, owner: replica_sets.get(owner.name))
    assert sorted(map(str, found)) == expected


WEB, CANARY, BLUE = (Reference("Deployment", name) for name in ("web", "canary", "blue"))
COUNTED = {
    "not a Job, nor bare pods": ([Reference("Job", "report"), None, BLUE], None, BLUE),
    "a second workload that comes later": ([CANARY, BLUE], BLUE, BLUE),
    "its namesake takes it back": ([CANARY, WEB], CANARY, WEB),
    "the only one that is left": ([CANARY], BLUE, CANARY),
    "two from the start": ([CANARY, BLUE], None, None),
    "a DaemonSet": ([Reference("DaemonSet", "web")], None, None),
}


@pytest.mark.parametrize(("workloads", "so_far", "expected"), COUNTED.values(), ids=list(COUNTED))
def test_the_workload_that_an_sla_counts(workloads, so_far, expected):
    assert counted_workload("web", workloads, so_far) == expected
