"""Pods with resources of their own, which can be resized from Kubernetes 1.36."""

import pytest

from tests.builders import container, member, pod, resources
from trimtab.api.obstacles import obstacle_to
from trimtab.api.size import Amount, Size
from trimtab.capacity.accounting import footprint, growth, pod_amount
from trimtab.scheduling.requests import requests_of
from trimtab_recommender.caps import Rules, Wish, cap
from trimtab_resizer.plan import Resize


def sized(whole, *containers, in_force=None, qos="Burstable", **more):
    in_force = in_force or whole
    status = {"resources": in_force, "allocatedResources": in_force["requests"], "qosClass": qos}
    return pod("web", *containers, spec={"resources": whole}, status=status, **more)


FOOTPRINTS = {
    "shrinking": (sized(resources(1000), in_force=resources(4000)), 4000),
    "growing": (sized(resources(4000), in_force=resources(1000), resize="Deferred"), 4000),
    "infeasible": (sized(resources(4000), in_force=resources(1000), resize="Infeasible"), 1000),
    "at rest": (sized(resources(1000)), 1000),
}


@pytest.mark.parametrize(("subject", "cpu"), FOOTPRINTS.values(), ids=list(FOOTPRINTS))
def test_a_pod_counts_as_the_largest_of_its_requests(subject, cpu):
    assert footprint(subject, "cpu") == requests_of(subject).plain["cpu"] == cpu


OBSTACLES = {
    "none where the kubelet reports them": (sized(resources(1000, 2000)), None),
    "an older cluster": (pod(spec={"resources": resources(1000)}), "its cluster cannot resize"),
    "only the pod has CPU": (sized(resources(1000, 2000), container(cpu=None)), "no CPU request of its own"),
    "only the pod is Guaranteed": (sized(resources(1000), container(limit=0), qos="Guaranteed"), "is Guaranteed by"),
}


@pytest.mark.parametrize(("subject", "words"), OBSTACLES.values(), ids=list(OBSTACLES))
def test_obstacles(subject, words):
    obstacle = obstacle_to(subject, "api")
    assert words in obstacle.message if words else obstacle is None


SETUP = (container("setup", 1000),)
RESIZES = {
    "what is shared stays": (sized(resources(700, 2000), container(limit=1000)), (800, 1600), (1000, 2600)),
    "Guaranteed": (sized(resources(700), qos="Guaranteed"), (300, 300), (500, 500)),
    "only the pod has a limit": (sized(resources(700, 2000), container(limit=0)), (300, 0), (500, 2000)),
    "it stays Burstable": (sized(resources(700, 2000), container(limit=0)), (2500, 0), (2700, 2701)),
    "an init container's peak": (sized(resources(1000, 2000), container(limit=0), init=SETUP), (300, 0), (1000, 2000)),
}


@pytest.mark.parametrize(("subject", "cpu", "whole"), RESIZES.values(), ids=list(RESIZES))
def test_the_pod_moves_with_its_container(subject, cpu, whole):
    size = Size(Amount(*cpu), subject.applied_size("api").memory)
    assert pod_amount(subject.resized("api", size), "cpu") == Amount(*whole)
    assert footprint(subject, "cpu", {"api": cpu[0]}) == whole[0]
    assert footprint(subject, "cpu") + growth(subject, {"api": size}, "cpu") == whole[0]


def test_one_patch_has_both():
    subject = sized(resources(700, 2000), container(limit=0))
    size = Size(Amount(800), subject.applied_size("api").memory)
    assert Resize(subject, {"api": size}, 1, "Target").patch()["spec"] == {
        "containers": [{"name": "api", "resources": {"requests": {"cpu": "800m"}}}],
        "resources": {"requests": {"cpu": "1"}},
    }


def test_requests_only_leaves_the_pods_limit_alone():
    managed = member(sized(resources(700, 2000), container(limit=0)), controlledValues="RequestsOnly")
    capped = cap(managed, Wish(3000, 0, True), Rules())
    assert (capped.size.cpu, capped.binding) == (Amount(1799), "ContainerLimit")
