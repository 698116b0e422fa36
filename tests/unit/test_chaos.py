"""The checker finds each kind of wrong write, and a seed names one schedule."""

import itertools
import json
from datetime import UTC, datetime

import pytest

from chaos.checker.audit import AuditLog
from chaos.checker.invariants import judge
from chaos.planted import BUGS, ROOT
from chaos.schedule import FULL_SECONDS, WRITES, schedule

FENCE = {"uid": "u", "resourceVersion": "1"}


def write(resource, name, result, *, verb="patch", at=100, by="trimtab", request=None, agent="replica-1"):
    plural, _, subresource = resource.partition("/")
    stamp = datetime.fromtimestamp(at, UTC).isoformat()
    return {
        "verb": verb,
        "requestURI": "",
        "objectRef": {"resource": plural, "subresource": subresource, "name": name},
        "user": {"username": f"system:serviceaccount:{by}:someone"},
        "userAgent": agent,
        "requestReceivedTimestamp": stamp,
        "stageTimestamp": stamp,
        "requestObject": {"metadata": FENCE} if request is None else request,
        "responseStatus": {"code": 200},
        "responseObject": result
        | {"metadata": {"name": name, "uid": f"{plural}/{name}", **result.get("metadata", {})}},
    }


def pod(name, cpu, resource="pods/resize", image="game:1", **how):
    spec = {"nodeName": "node", "containers": [{"image": image, "resources": {"requests": {"cpu": cpu}}}]}
    about = {"labels": {"app": "web"}, "ownerReferences": [{"uid": "gameserversets/fleet"}]}
    return write(resource, name, {"kind": "Pod", "metadata": about, "spec": spec}, **how)


def game(name, match, state=None, **how):
    about = {"labels": {"trimtab.io/allocation-id": match}, "annotations": {"trimtab.io/pod-uid": f"pods/{name}"}}
    spec = {"opsState": state or ("Allocated" if match else "None")}
    return write(
        "gameservers", name, {"kind": "GameServer", "metadata": about, "spec": spec}, request={"spec": spec}, **how
    )


def restart(name):
    event = pod(name, "1", "pods/status", by="users")
    event["responseObject"]["status"] = {"containerStatuses": [{"restartCount": 1}]}
    return event


def evict(name, at):
    return write("pods/eviction", name, {"kind": "Status", "metadata": {"uid": ""}}, verb="create", by="users", at=at)


def scale(replicas, **how):
    return write("deployments/scale", "web", {"kind": "Scale", "spec": {"replicas": replicas}}, **how)


def start():
    bounds = {"minResources": {"cpu": "200m"}, "maxResources": {"cpu": "1500m"}, "minReplicas": 2, "maxReplicas": 4}
    early = {"by": "users", "at": 1}
    return [
        write("nodes", "node", {"kind": "Node", "status": {"allocatable": {"cpu": "2"}}}, **early),
        write("servicelevelagreements", "web", {"kind": "ServiceLevelAgreement", "spec": bounds}, **early),
        write("deployments", "web", {"kind": "Deployment", "spec": {"replicas": 3}}, **early),
        write("gameserversets", "fleet", {"kind": "GameServerSet"}, **early),
        *(pod(name, cpu, "pods", **early) for name, cpu in (("a", "1"), ("b", "300m"))),
        *(game(name, match, **early) for name, match in (("a", "first"), ("b", ""))),
    ]


BLIND = {"fault": "bad metrics", "time": 90, "seconds": 11}
STALE = {"fault": "stale cache", "time": 60, "seconds": 48}
TOLD = {"request": "first", "server": "a", "time": 50}
CASES = {
    "fills the node": ([pod("b", "1")], [], None),
    "overfills it": ([pod("b", "1001m")], [], "pool"),
    "races the scheduler": ([pod("c", "500m", "pods", by="users", at=99), pod("b", "1")], [], None),
    "wakes from a freeze": ([pod("b", "1001m", agent="resizer-1 late")], [], None),
    "goes over the maximum": ([pod("a", "1501m")], [], "bounds"),
    "goes under the minimum": ([pod("a", "199m")], [], "bounds"),
    "scales too far": ([scale(5)], [], "bounds"),
    "scales in without a version": ([scale(2, request={"metadata": {"uid": "u"}})], [], "stale data"),
    "scales in on a stale cache": ([scale(2)], [STALE], "stale data"),
    "shrinks without samples": ([pod("a", "500m")], [BLIND], "stale data"),
    "shrinks on a grant that is still good": ([pod("a", "500m", at=92)], [BLIND], None),
    "allocates": ([game("b", "second")], [{"request": "second", "server": "b", "time": 101}], None),
    "names a server that it did not allocate": ([], [{"request": "second", "server": "b"}], "allocation"),
    "gives a server out twice": ([game("a", "second")], [], "match"),
    "gives a request two servers": ([game("b", "first")], [], "allocation"),
    "ends a match": ([game("a", "")], [TOLD], "match"),
    "lets go of a server before its reply": ([game("a", "", "Allocated")], [], None),
    "keeps one through a failed probe": ([game("a", "first", "Maintaining"), game("a", "first")], [], None),
    "ends one as the probe recovers": ([game("a", "first", "Maintaining"), game("a", "first", "None")], [], "match"),
    "reuses a released server": ([game("a", "first", "None", by="users"), game("a", "second")], [], None),
    "frees a restarted game": ([restart("a"), game("a", "")], [], None),
    "lets a match be evicted": ([evict("a", 51)], [TOLD], "match"),
    "loses a server before its reply": ([evict("a", 49)], [TOLD], None),
    "lets a released server go": ([game("a", "first", "None", by="users", at=60), evict("a", 61)], [TOLD], None),
    "updates during a match": ([pod("a", "1", "pods", "game:2")], [], "match"),
    "deletes during a match": ([pod("a", "1", "pods", verb="delete")], [], "match"),
    "deletes an idle server": ([pod("b", "300m", "pods", verb="delete")], [], None),
}


@pytest.mark.parametrize(("writes", "diary", "broken"), CASES.values(), ids=list(CASES))
def test_the_verdict_on_a_service_that(writes, diary, broken, tmp_path):
    events = [*start(), *writes]
    for version, event in enumerate(events, 1):
        event["responseObject"]["metadata"]["resourceVersion"] = str(version)
    # The log is not in the order of the versions.
    (tmp_path / "audit.log").write_text("".join(f"{json.dumps(event)}\n" for event in reversed(events)))
    verdict = judge(AuditLog(tmp_path / "audit.log").read(), diary)
    assert [invariant for invariant, _ in verdict.violations] == ([broken] if broken else [])


def test_a_seed_names_one_schedule():
    assert schedule(1, FULL_SECONDS, 3) == schedule(1, FULL_SECONDS, 3) != schedule(2, FULL_SECONDS, 3)


def test_ten_seeds_set_a_kill_before_and_after_every_kind_of_write():
    steps = {(step.action, *step.arguments) for seed in range(10) for step in schedule(seed, FULL_SECONDS, 3)}
    assert steps >= set(itertools.product(("kill_before", "kill_after"), WRITES))


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_a_bug_can_still_be_planted(bug):
    assert (ROOT / bug.file).read_text().count(bug.right) == 1
