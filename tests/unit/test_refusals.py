"""Resizes that the API server or a kubelet refuses, and what a pod's status says of one that is through."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.builders import MI, NOW, container, entry, member, node, pod, resources, scales
from trimtab.api import size_requests
from trimtab.api.obstacles import MEMORY_LIMIT_STAYS
from trimtab.api.pod import ResizeState
from trimtab.api.size import Amount, Requirements, Size
from trimtab.capacity.withdrawal import withdrawn
from trimtab.messages.refusals import Refusal
from trimtab.messages.samples import Sample
from trimtab_contention.plan import grant
from trimtab_recommender.caps import Rules, Wish, cap
from trimtab_recommender.plan import MeasuredPod, propose
from trimtab_resizer.plan import Resize
from trimtab_resizer.refusals import Refusals

ON_1_33 = {"observed_generation": 0}
BURSTABLE = {"limit": 1000, "memory_limit": "256Mi"}


def reporting(spec, status, allocated=None, **more):
    """A pod whose status has these resources. By default its spec has been admitted."""
    subject = pod("web", spec, **more)
    changed = replace(
        subject.status.container_statuses[0],
        resources=Requirements(**status),
        allocated_resources=(allocated or spec["resources"])["requests"],
    )
    return replace(subject, status=replace(subject.status, container_statuses=(changed,)))


def refused(spec, before, reason="Infeasible", **more):
    return reporting(spec, before, before, resize=reason, **more)


STATES = {
    "with no CFS quota the first limit stays": (reporting(container(cpu=447), resources(447, 2000)), "Done", 447),
    "a plugin has adjusted the request": (reporting(container(cpu=730), resources(700)), "Done", 730),
    "the same on 1.33": (reporting(container(cpu=730), resources(700), **ON_1_33), "Done", 730),
    "it is not admitted yet": (reporting(container(cpu=900), resources(700), resources(730)), "InFlight", 730),
    "nor on 1.33": (reporting(container(cpu=900), resources(700), resources(730), **ON_1_33), "InFlight", 730),
    "it is being applied": (reporting(container(cpu=900), resources(700), resize="Applying"), "InFlight", 700),
    "a new limit has not been seen": (
        reporting(container(limit=2000), resources(500, 1000), observed_generation=1),
        "InFlight",
        500,
    ),
}


@pytest.mark.parametrize(("subject", "state", "cpu"), STATES.values(), ids=list(STATES))
def test_when_a_resize_is_done(subject, state, cpu):
    assert subject.resize_state(subject.container("api")) is ResizeState(state)
    assert subject.applied_size("api").cpu.request == cpu


WITHDRAWALS = {
    "both resources": (
        refused(container(cpu=900, memory="200Mi", memory_limit="200Mi"), resources(500)),
        Size(Amount(500, 500), Amount(128 * MI, 128 * MI)),
    ),
    "not to a stale limit": (
        refused(container(cpu=900), resources(447, 2000)),
        Size(Amount(447, 447), Amount(128 * MI, 128 * MI)),
    ),
    "only what the kubelet objects to": (
        refused(container(memory="200Mi", **BURSTABLE), resources(500, 700, memory_limit="256Mi"), "Deferred"),
        Size(Amount(500, 1000), Amount(128 * MI, 256 * MI)),
    ),
    "a limit under the usage": (
        reporting(container(**BURSTABLE), resources(500, 1000, memory_limit="1Gi"), resize="Error"),
        Size(Amount(500, 1000), Amount(128 * MI, 1024 * MI)),
    ),
    "the same, with the new request already shown": (
        reporting(container(), resources(500, memory_limit="1Gi"), resize="Error"),
        Size(Amount(500, 500), Amount(1024 * MI, 1024 * MI)),
    ),
    "on 1.33 a raised limit stays": (
        refused(container(limit=1000, memory="256Mi", memory_limit="256Mi"), resources(500, 1000), **ON_1_33),
        Size(Amount(500, 1000), Amount(128 * MI, 256 * MI)),
    ),
}


@pytest.mark.parametrize(("subject", "size"), WITHDRAWALS.values(), ids=list(WITHDRAWALS))
def test_withdrawals(subject, size):
    assert withdrawn(subject, subject.container("api")) == size


def resize(cpu=500, memory=128, subject=None):
    size = Size(Amount(cpu, cpu), Amount(memory * MI, memory * MI))
    return Resize(subject or pod(), {"api": size}, 2, "Target")


@pytest.mark.parametrize("barred", ["cpu", "memory"])
def test_after_a_refusal_of_both_each_goes_alone_and_only_the_refused_one_waits(barred):
    refusals, subject, attempts = Refusals(), pod(), []
    while step := refusals.narrowed(resize(900, 200, subject), 0):
        attempts.append(step.resources)
        if barred in step.resources:
            refusals.note_refused(step, "no", 0)
        else:
            subject = pod("web", {"name": "api", "resources": _spelled(step.sizes["api"])})
            refusals.follow(subject)
    assert attempts == [("cpu", "memory"), ("cpu",), ("memory",)]
    assert [(each.resource, each.due) for each in refusals.of(subject, 0)] == [(barred, False)]
    assert refusals.narrowed(resize(900, 200, subject), 5).resources == (barred,)


def _spelled(size):
    return resources(size.cpu.request, memory=str(size.memory.request), memory_limit=str(size.memory.limit))


def test_a_refusal_waits_longer_each_time_holds_one_way_and_ends_with_a_change():
    refusals = Refusals()
    for _ in range(4):
        refusals.note_refused(resize(900), "no", 0)
    assert (refusals.narrowed(resize(800), 30), refusals.narrowed(resize(800), 40)) == (None, resize(800))
    assert refusals.narrowed(resize(300), 0) == resize(300)
    refusals.follow(pod("web", container(cpu=300)))
    assert not refusals


def test_only_our_own_resize_teaches_what_the_kubelet_refuses():
    refusals, subject = Refusals(), refused(container(cpu=900), resources(500))
    withdrawal = Resize(subject, resize().sizes, 0, "Target", withdraws=True)
    assert not refusals.note_withdrawn(withdrawal, 0)
    refusals.note_sent(resize(900))
    assert refusals.note_withdrawn(withdrawal, 0)
    assert refusals.narrowed(resize(300, 200), 200).resources == ("memory",)


def proposed(subject, refusals=(), periods=1, **spec):
    """The entry of a pod that misses its target."""
    states = {}
    for period in range(1, periods + 1):
        now = NOW + timedelta(seconds=5 * period)
        managed = member(subject, recommenderLogic="fixedGainControl", **spec)
        measured = MeasuredPod(managed, Rules(), Sample(now, 5, 0.4, 20), refusals=refusals)
        (found,), states = propose([measured], states, now, 5)
    return found


def test_refused_memory_leaves_the_cpu_free_to_grow():
    swap = Refusal("uid-web", "api", "memory", True, "swap", infeasible=True)
    found = proposed(pod(), [swap], minResources={"memory": "200Mi"})
    assert (found.capped.memory, found.most, found.binding) == (found.applied.memory, None, "Target")
    assert found.capped.cpu.request > 500
    assert "swap" in found.memory_note


@pytest.mark.parametrize("due", [False, True])
def test_refused_cpu_is_the_reason_even_on_a_full_node_and_is_asked_for_only_when_due(due):
    found = proposed(pod(), [Refusal("uid-web", "api", "cpu", True, "frozen", due=due)])
    assert (found.capped.cpu.request > 500, found.most) == (due, 500)
    (granted,) = grant(scales(found), node(500), [pod()], "fair").entries
    assert (granted.binding, granted.cause) == ("ResizeRefused", "frozen")


UNFINISHED = {
    "no answer": (pod(in_force=300), "has not answered"),
    "never applied": (pod(in_force=300, allocated=500, resize="Applying"), "not applied"),
    "refused for good": (
        refused(container(memory="200Mi", memory_limit="200Mi"), resources(500), **ON_1_33),
        "recreate the pod",
    ),
}


@pytest.mark.parametrize(("subject", "words"), UNFINISHED.values(), ids=list(UNFINISHED))
def test_a_resize_that_lasts_too_long_is_reported_and_its_pod_still_judged(subject, words):
    assert proposed(subject, periods=12).binding != "ResizeStuck"
    found = proposed(subject, periods=13)
    assert (found.binding, found.urgency > 1, found.most) == ("ResizeStuck", True, found.applied.cpu.request)
    assert words in found.cause


def test_a_request_that_stays_high_in_the_status_is_not_granted_to_a_neighbour():
    odd, other = reporting(container(cpu=500), resources(900)), pod("zebra")
    grants = grant(scales(entry(odd, 500, floor=500), entry(other, 1500)), node(2000), [odd, other], "fair")
    assert [each.granted.cpu.request for each in grants.entries] == [500, 1100]


RESTARTS = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
LOWERED = {
    "Guaranteed": (container(), Amount(128 * MI, 128 * MI)),
    "Burstable, whose request can still fall": (container(**BURSTABLE), Amount(64 * MI, 256 * MI)),
}


@pytest.mark.parametrize(("spec", "memory"), LOWERED.values(), ids=list(LOWERED))
def test_on_1_33_a_bound_lowers_no_memory_limit(spec, memory):
    managed = member(pod("web", spec, **ON_1_33), maxResources={"memory": "64Mi"})
    capped = cap(managed, Wish(700, 1, True, fits_in_memory=True), Rules())
    assert (capped.size.cpu.request, capped.size.memory, capped.memory_note) == (700, memory, MEMORY_LIMIT_STAYS)


@pytest.mark.parametrize(("fields", "memory"), [({}, 128), (RESTARTS, 64)])
def test_on_1_33_an_override_gets_its_cpu_and_lower_memory_only_by_a_restart(fields, memory):
    values = {"cpu": "1", "memory": "64Mi"}
    asked = {"api": Requirements(values, values)}
    metadata = {"annotations": {size_requests.OVERRIDE: size_requests.override(asked)}}
    subject = pod("web", container(fields=fields), metadata=metadata, **ON_1_33)
    (request,) = grant(scales(), node(2000), [subject], "fair").requests
    assert (request.sizes, request.refusal) == (resize(1000, memory).sizes, "")
    assert size_requests.objection(subject, asked) == ("" if fields else MEMORY_LIMIT_STAYS)
