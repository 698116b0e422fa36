"""The room that growth leaves in a quota for a rollout."""

import msgspec
import pytest

from tests.builders import MI, container, entry, member, node, pod, quota, resources
from tests.unit.horizontal.objects import workload
from trimtab.api.kinds import DEPLOYMENT, REPLICA_SET
from trimtab.api.size import Amount, Size
from trimtab.capacity.surge import room_to_keep, surge_pod_of
from trimtab_horizontal.autoscaler.quota import quota_limit
from trimtab_recommender.caps import Rules, Wish, cap
from trimtab_resizer.plan import admissible, next_resize

SURGE_POD = Size(Amount(500, 500), Amount(128 * MI, 128 * MI))


def under(kind):
    return {"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": "web", "uid": "", "controller": True}]}


def made(kind, cpu=500, above=None, **spec):
    template = {"spec": {"containers": [container(cpu=cpu)]}}
    metadata = {"name": "web"} | (above or {})
    return msgspec.convert({"metadata": metadata, "spec": {"template": template} | spec}, kind.type)


def owners(**spec):
    found = {"ReplicaSet": made(REPLICA_SET, above=under("Deployment")), "Deployment": made(DEPLOYMENT, **spec)}
    return lambda _, owner: found.get(owner.kind)


def grown(name="web", *others, kind="ReplicaSet"):
    """From a template of 500m."""
    return pod(name, container(cpu=900), *others, metadata=under(kind))


def cpu_left(millicores):
    return [quota({"cpu": "10"}, {"cpu": f"{10_000 - millicores}m"})]


KEPT = {
    "a pod of the template's size": (grown(), owners(), [], 500),
    "with what admission adds": (grown("web", container("mesh", 100)), owners(), [], 600),
    "Recreate": (grown(), owners(strategy={"type": "Recreate"}), [], 0),
    "no surge": (grown(), owners(strategy={"rollingUpdate": {"maxSurge": 0}}), [], 0),
    "a StatefulSet": (grown(kind="StatefulSet"), owners(), [], 0),
    "a larger neighbour's": (grown(), owners(), [2000], 2000),
    "unless that cannot fit anyway": (grown(), owners(), [4000], 500),
}


@pytest.mark.parametrize(("subject", "lookup", "neighbours", "cpu"), KEPT.values(), ids=list(KEPT))
def test_the_room_to_keep(subject, lookup, neighbours, cpu):
    surge_pods = [surge_pod_of(made(DEPLOYMENT, each)) for each in neighbours]
    assert room_to_keep(subject, lookup, surge_pods, cpu_left(3000)).cpu.request == cpu


@pytest.mark.parametrize(("present", "left", "cpu"), [(900, 800, 1200), (900, 200, 900), (100, 450, 500)])
def test_a_pod_takes_the_surge_pods_room_only_to_get_back_to_its_template(present, left, cpu):
    subject = member(pod("web", container(cpu=present)), template=resources(500))
    capped = cap(subject, Wish(5000, 1, may_shrink=True), Rules(quotas=cpu_left(left), kept_free=SURGE_POD))
    assert (capped.size.cpu.request, "ResourceQuota quota" in capped.cause) == (cpu, True)


def test_the_resizer_keeps_it_when_another_pod_has_grown_first():
    subject = grown()
    grant = entry(subject, 2000, granted=True, kept_free=SURGE_POD)
    sizes, _ = admissible(next_resize([grant], node(9000), [subject], lambda _: False), [], cpu_left(700))
    assert sizes["api"].cpu.request == 1100


COUNTS = {
    "by pods": ({"pods": "6"}, {"pods": "2"}, owners(), (6, 5)),
    "by CPU, at the template's size": ({"requests.cpu": "3"}, {"requests.cpu": "1800m"}, owners(), (4, 3)),
    "by a memory limit": ({"limits.memory": "640Mi"}, {"limits.memory": "256Mi"}, owners(), (5, 4)),
    "a status that lags": ({"pods": "6"}, {"pods": "0"}, owners(), (6, 5)),
    "a full quota takes no pod away": ({"pods": "2"}, {"pods": "2"}, owners(), (2, 2)),
    "no surge": ({"pods": "6"}, {"pods": "2"}, owners(strategy={"type": "Recreate"}), (6, 6)),
}


@pytest.mark.parametrize(("hard", "used", "lookup", "counts"), COUNTS.values(), ids=list(COUNTS))
def test_the_count_that_a_quota_allows(hard, used, lookup, counts):
    pods = [grown("a"), grown("b")]
    limit = quota_limit(workload(pods), [quota(hard | {"services": "0"}, used)], pods, lookup)
    assert (limit.admitted, limit.most) == counts
