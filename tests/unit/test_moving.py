from dataclasses import replace
from datetime import timedelta

import msgspec
import pytest
import yaml

from tests.builders import MI, NOW, container, entry, pod, sla
from tests.docs import example
from trimtab.api.sla import LastMove, ServiceLevelAgreement
from trimtab.matching.sla_policy import policy_of
from trimtab.messages.answers import Explanation, Outcome
from trimtab_horizontal.moving.cases import cases_after
from trimtab_horizontal.moving.plan import Candidate, Hold, destination, objection, resting_nodes


def owned(name="web", kind="ReplicaSet", api="apps/v1", metadata=None, **more):
    owner = {"apiVersion": api, "kind": kind, "name": "web", "uid": "owner", "controller": True}
    return pod(name, container(cpu=1000), metadata={"ownerReferences": [owner], **(metadata or {})}, **more)


def candidate(of=None, siblings=None, *, agreement=None, **fields):
    """It has one core, does half of 3.6 cores of work, and asks for five to work off its backlog."""
    of, figures = of or owned(), {"demand": 3600, "reserve": 20, "shortfall": 4000} | fields
    return Candidate(agreement or sla(), of, entry(of, 5000, **figures), [owned("b")] if siblings is None else siblings)


def moved(source, to, minutes_ago):
    return LastMove("earlier", source, to, NOW - timedelta(minutes=minutes_ago))


NEEDS = {
    "its work, not its backlog": (candidate(), 2000, True),
    "a pod that is not ready takes no share": (candidate(siblings=[owned("b", ready_since=None)]), 3980, True),
    "a utilisation target": (candidate(agreement=sla(metric={"cpuUtilization": 50})), 3600, True),
    "never more than it may have": (candidate(demand=20_000), 5000, True),
    "what it asks for, if its work is not known": (candidate(demand=None), 5000, True),
    "a backlog that it will work off where it is": (candidate(demand=1000), 570, False),
    "its node grants all": (candidate(shortfall=0), 2000, False),
}


@pytest.mark.parametrize(("given", "need", "starved"), NEEDS.values(), ids=list(NEEDS))
def test_need(given, need, starved):
    assert (given.need, given.starved) == (need, starved)


def annotated(name, value):
    return candidate(owned(metadata={"annotations": {name: value}}))


def protected_for(length):
    """It started an hour ago."""
    made = annotated("karpenter.sh/do-not-disrupt", length).pod
    status = msgspec.structs.replace(made.status, start_time=NOW - timedelta(hours=1))
    return candidate(msgspec.structs.replace(made, status=status))


NEW_REVISION = {"labels": {"pod-template-hash": "new"}, "creationTimestamp": NOW}
OBJECTIONS = {
    "a Deployment's pod": (candidate(), None),
    "a StatefulSet's pod": (candidate(owned(kind="StatefulSet")), None),
    "no controller": (candidate(pod()), "NotMovable"),
    "a DaemonSet's pod": (candidate(owned(kind="DaemonSet")), "NotMovable"),
    "another project's StatefulSet": (candidate(owned(kind="StatefulSet", api="apps.kruise.io/v1")), "NotMovable"),
    "a game server": (candidate(owned(metadata={"labels": {"game.kruise.io/owner-gss": "lobby"}})), "NotMovable"),
    "not safe to evict": (annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), "NotMovable"),
    "safe to evict": (annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"), None),
    "do not disrupt": (annotated("karpenter.sh/do-not-disrupt", "true"), "NotMovable"),
    "do not disrupt yet": (protected_for("1h30m"), "NotMovable"),
    "a protection that is over": (protected_for("45m"), None),
    "one whose start is not known": (annotated("karpenter.sh/do-not-disrupt", "1s"), "NotMovable"),
    "one that Karpenter ignores": (protected_for("false"), None),
    "the only pod": (candidate(siblings=[]), "OnlyPod"),
    "the only one that serves": (candidate(siblings=[owned("b", ready_since=None)]), "Unsettled"),
    "one is pending": (candidate(siblings=[owned("b"), owned("c", phase="Pending")]), "Unsettled"),
    "one is ending": (candidate(siblings=[owned("b"), owned("c", metadata={"deletionTimestamp": NOW})]), "Unsettled"),
    "the last replacement was never created": (replace(candidate(), incomplete=True), "Unsettled"),
    "a rollout": (candidate(siblings=[owned("b", metadata=NEW_REVISION)]), "Unsettled"),
    "its node has just had a move": (candidate(owned(spec={"nodeName": "resting"})), "Unsettled"),
}


@pytest.mark.parametrize(("given", "reason"), OBJECTIONS.values(), ids=list(OBJECTIONS))
def test_objection(given, reason):
    hold = objection(given, {"resting"}, NOW)
    assert (hold and hold.reason) == reason


def lands(**totals):
    return Outcome("shop/web", max(totals, key=totals.get), explanation=Explanation(list(totals), {}, totals))


ROOMS = {
    "node": (9000, 1024),
    "roomy": (2000, 128),
    "twin": (9000, 1024),
    "tight": (1999, 1024),
    "crammed": (9000, 127),
    "resting": (9000, 1024),
}
DESTINATIONS = {
    "another node with just enough": (lands(roomy=2, node=1), None, "roomy"),
    "the only feasible node": (Outcome("shop/web", "roomy", explanation=Explanation(["roomy"])), None, "roomy"),
    "equals that would both do": (lands(roomy=2, twin=2, tight=1), None, "roomy"),
    "no node": (Outcome("shop/web"), None, "no node would take"),
    "the same node": (lands(node=2, roomy=1), None, "the same node"),
    "its own node is an equal": (lands(roomy=2, node=2), None, "the same node"),
    "room for the template only": (lands(tight=2, roomy=1), None, "too little free CPU"),
    "an equal is too tight": (lands(roomy=2, tight=2), None, "too little free CPU"),
    "no memory": (lands(crammed=1), None, "too little free memory"),
    "room that another move counts on": (lands(resting=1), None, "has just had a move"),
    "back where one came from": (lands(roomy=1), moved("roomy", "node", 59), "was moved from"),
    "back, an hour later": (lands(roomy=1), moved("roomy", "node", 60), "roomy"),
    "what the simulator does not model": (Outcome("shop/web", "roomy", unsupported=("DRA",)), None, "cannot tell"),
}


@pytest.mark.parametrize(("replacement", "last", "expected"), DESTINATIONS.values(), ids=list(DESTINATIONS))
def test_destination(replacement, last, expected):
    def room_on(node):
        return {"cpu": ROOMS[node][0], "memory": ROOMS[node][1] * MI}

    found = destination(candidate(), replacement, room_on, {"resting"}, last, NOW, 5)
    assert found == expected if expected in ROOMS else expected in found.cause


def test_a_sidecar_needs_room_too():
    given = replace(candidate(), pod=pod("web", container(cpu=1000), container("proxy", 1)))
    found = destination(given, lands(roomy=1), lambda _: {"cpu": 2000, "memory": 1024 * MI}, (), None, NOW, 5)
    assert isinstance(found, Hold)


WAITS = {
    "from when it was first starved": ("SSSSSS", 0),
    "a resize hides it for a period or two": ("SS..SS", 0),
    "three periods with enough": ("S...SS", 20),
    "it has enough": ("SSS...", None),
}


@pytest.mark.parametrize(("periods", "since"), WAITS.values(), ids=list(WAITS))
def test_the_wait(periods, since):
    cases, starved = {}, candidate(agreement=sla(moveAfterSeconds=120))
    for number, state in enumerate(periods):
        cases = cases_after(cases, [starved] * (state == "S"), NOW + timedelta(seconds=5 * number), 5)
    expected = [] if since is None else [NOW + timedelta(seconds=since + 120)]
    assert [case.due for case in cases.values()] == expected


def test_nodes_rest_for_five_minutes():
    assert resting_nodes([moved("a", "b", 4.9), moved("c", "d", 5)], NOW, 5) == {"a", "b"}


def test_the_example_is_valid():
    spec = msgspec.convert(yaml.safe_load(example("docs/moving.md", "yaml")), ServiceLevelAgreement).spec
    assert policy_of(spec, ["sidecar"], "sidecar").target == 0.2
    assert spec.move_after_seconds == 120
