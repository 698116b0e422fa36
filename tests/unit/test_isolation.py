"""One object's fault is its own: in a reply, in a cache, in a batch of decisions and on a node."""

import json
import random
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from tests.builders import NOW, container, member, pod
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.kinds import NODE, POD
from trimtab.api.nesting import CUT, DEPTH_LIMIT, cut_deep_values
from trimtab.api.reading import UnreadableError, read
from trimtab.bus.follower import Delivery
from trimtab.capacity.accounting import footprint
from trimtab.capacity.stand_ins import despite_faults
from trimtab.messages.decisions import MENTIONS
from trimtab.messages.notices import Fault, Notices
from trimtab.messages.reconcile import RECONCILE, ReconcileEvent
from trimtab.messages.samples import Sample, Usage
from trimtab.metrics.plausibility import plausible_sample, plausible_usage
from trimtab.metrics.source import MalformedError
from trimtab.runtime.cache import Cache
from trimtab.scheduling.inputs.build import build
from trimtab.scheduling.inputs.objects import Objects
from trimtab_cli.status import _faults_in
from trimtab_recommender.caps import Rules
from trimtab_recommender.plan import MeasuredPod, propose
from trimtab_watcher.plan import event_for

TRICKY_TEXT = st.text('"\\[]{}()é', max_size=6)
ODD_FIGURES = (0, 5e-324, 1e-320, 1e-300, 1e-9, 1e-3, 1, 1e7, 1e9, 1e15)


def raw(manifest):
    return Raw(json.dumps(manifest).encode())


def stored_pod(name="odd", cpu="2", **status):
    containers = [{"name": "app", "resources": {"requests": {"cpu": cpu, "example.com/gpu": "1"}}}]
    metadata = {"name": name, "namespace": "team", "uid": name}
    return {"metadata": metadata, "spec": {"nodeName": "node", "containers": containers}, "status": status}


@given(st.lists(st.tuples(st.booleans(), TRICKY_TEXT), min_size=4, max_size=4), st.integers(-2, 3))
def test_only_what_lies_too_deep_is_cut_whatever_the_strings_hold(layers, excess):
    def wrapped(value, levels):
        for level in levels:
            is_list, text = layers[level % len(layers)]
            value = [text, value, text] if is_list else {text: value, "z": text}
        return value

    depth = DEPTH_LIMIT + excess
    text = json.dumps(wrapped(0, range(depth))).encode()
    expected = wrapped(json.loads(CUT), range(excess, depth)) if excess > 0 else json.loads(text)
    assert json.loads(cut_deep_values(text)) == expected


def test_an_object_is_refused_only_if_we_read_what_was_cut():
    deep = "[" * 9000 + "]" * 9000
    template = '{"spec":{"containers":[{"name":"game","extra":' + deep + "}]}}"
    fleet = '{"metadata":{"name":"lobby"},"spec":{"replicas":1,"gameServerTemplate":' + template + "}}"
    assert read(POD, cut_deep_values(f'{{"metadata":{{"name":"a","managedFields":{deep}}}}}'.encode())).key.name == "a"
    with pytest.raises(UnreadableError, match="GameServerSet lobby cannot be read: it is nested over 100 levels"):
        read(WHOLE_SET, cut_deep_values(fleet.encode()))


def test_other_peoples_enums_and_nulls_are_read():
    assert event_for(POD, raw(stored_pod(conditions=[{"type": "neg-ready", "status": ""}]))).object
    node = {"metadata": {"name": "a"}, "spec": {"taints": [{"key": "k", "effect": "New"}]}, "status": {"images": None}}
    assert event_for(NODE, raw(node)).object.spec.taints[0].effect == "New"


@pytest.mark.parametrize("time", ["0000-01-01T00:00:00Z", "10000-01-01T22:59:59Z", "-0001-12-31T01:00:00Z"])
def test_a_time_that_only_go_has_costs_a_node_nothing(time):
    conditions, told = [{"type": "Ready", "status": "True", "lastTransitionTime": time, "message": f'":"{time}"'}], []
    node = read(NODE, raw({"metadata": {"name": "a"}, "status": {"conditions": conditions}}), told.append)
    assert [(each.status, each.last_transition_time) for each in node.status.conditions] == [("True", None)]
    assert told == ["a time outside the years 1 to 9999 is ignored"]


def test_no_name_makes_a_subject_that_nats_would_hang_up_on():
    one, other = (MENTIONS.name("é" * 5000, "team", "x" * 5000 + end, "parts") for end in "ab")
    assert one != other
    assert len(one) < 3000


def holding(cpu):
    return [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]


CHARGED = {
    "an unreadable pod, its request": (stored_pod(startTime="?"), 2000),
    "one that is shrinking, what it still holds": (stored_pod(startTime="?", containerStatuses=holding("3")), 3000),
    "a finished one, nothing": (stored_pod(startTime="?", phase="Failed"), 0),
    "one with an absurd status, its request": (stored_pod(containerStatuses=holding("9" * 60)), 2000),
    "one that no kubelet admits, nothing": (stored_pod(cpu="1e300"), 0),
}


@pytest.mark.parametrize(("manifest", "millicores"), CHARGED.values(), ids=list(CHARGED))
def test_a_node_is_charged_for(manifest, millicores):
    stub = event_for(POD, raw(manifest)).stub
    assert (stub.node, stub.takes["cpu"]) == ("node", millicores)


def test_a_live_simulation_loses_only_the_odd_objects_and_still_counts_their_requests():
    objects = Objects()
    objects.add_live(NODE, raw({"metadata": {"name": "node"}, "status": {"allocatable": {"cpu": "8", "pods": "9"}}}))
    objects.add_live(NODE, raw({"metadata": {"name": "vast"}, "status": {"allocatable": {"memory": "8Ei"}}}))
    objects.add_live(POD, raw(stored_pod("garbled", startTime="?")))
    objects.add_live(POD, raw(stored_pod("negative", containerStatuses=holding("-1"))))
    cluster = build(objects)
    left_out = sorted(each.split()[1] for each in cluster.warnings if "is left out" in each)
    assert left_out == ["team/garbled", "team/negative", "vast"]
    assert [footprint(each.pod, "cpu") for each in cluster.state.pods_on("node")] == [2000, 2000]
    assert [footprint(each.pod, "example.com/gpu") for each in cluster.state.pods_on("node")] == [1, 1]


def test_a_listener_that_fails_on_one_object_spoils_nothing_and_the_object_is_named_until_it_changes():
    cache, heard = Cache([POD]), []
    by_share = cache[POD].index(lambda each: [1000 // footprint(each, "cpu")] * 2)
    cache[POD].on_put(lambda _, new: heard.append(new))

    def deliver(cpu):
        item = read(POD, raw(stored_pod(cpu=cpu)))
        cache.accept(Delivery(RECONCILE[POD].name(*item.key), msgspec.json.encode(ReconcileEvent(item)), 1, {}))
        return item

    assert [deliver("0")] == heard
    assert [(fault.name, "ZeroDivisionError" in fault.cause) for fault in cache.faults.current()] == [("odd", True)]
    deliver("250m")
    assert [deliver("500m")] == by_share[2]
    assert (by_share[4], cache.faults.current()) == ([], [])


def test_a_pod_that_a_nodes_decision_fails_on_gives_way_to_one_of_its_size():
    pods, blamed = [pod("good", container(cpu=300)), pod("odd", container(cpu=700))], []

    def decide(among):
        assert not any(each.running and each.key.name == "odd" for each in among)
        return sum(footprint(each, "cpu") for each in among)

    assert despite_faults(decide, pods, lambda each, _: blamed.append(each.key.name)) == 1000
    assert blamed == ["odd"]


IMPLAUSIBLE = {
    "response time is too small": Sample(NOW, 5, 1e-323, 10),
    "response time is too large": Sample(NOW, 5, 1e12, 10),
    "request rate is too small": Sample(NOW, 5, 0.1, 1e-320),
    "request rate is too large": Sample(NOW, 5, 0.1, 1e15),
    "CPU usage is too large": Usage(NOW, 5, 1e9),
}


@pytest.mark.parametrize(("cause", "figures"), IMPLAUSIBLE.items(), ids=list(IMPLAUSIBLE))
def test_what_no_pod_can_produce_is_refused(cause, figures):
    with pytest.raises(MalformedError, match=cause):
        (plausible_sample if isinstance(figures, Sample) else plausible_usage)(figures)


def test_an_average_that_has_decayed_is_zero():
    assert plausible_sample(Sample(NOW, 5, 1e-320, 0, 1e-320, 1e-320)) == Sample(NOW, 5, 0, 0, 0, 0)


@pytest.mark.parametrize("seed", range(12))
def test_whatever_one_pod_reports_its_batch_is_decided_as_without_it_and_it_recovers(seed):
    dice, law = random.Random(seed), ("queueModel", "fixedGainControl", "adaptiveGainControl")[seed % 3]
    odd, *others = (member(pod(f"web-{n}", container(cpu=500)), recommenderLogic=law) for n in range(2 + seed % 2 * 9))
    together, apart, failed_at = {}, {}, []
    for turn in range(24):
        now = NOW + timedelta(seconds=5 * turn)
        slow = Sample(now, 5, 0.4, 20), Usage(now, 5, 0.45)
        figures = [dice.choice(ODD_FIGURES) for _ in range(5)]
        reported = (Sample(now, 5, *figures[:4]), Usage(now, 5, figures[4])) if turn < 12 else slow
        neighbours = [MeasuredPod(each, Rules(), *slow) for each in others]
        batch = [MeasuredPod(odd, Rules(), *reported), *neighbours]
        (own, *entries), together = propose(batch, together, now, 5, lambda *_, turn=turn: failed_at.append(turn))
        expected, apart = propose(neighbours, apart, now, 5)
        assert [each.capped for each in entries] == [each.capped for each in expected]
    assert own.sample == slow[0]
    assert max(failed_at, default=0) < 20


def test_status_gives_each_cause_once():
    said = {"watcher": "a field is ignored", "console": "a field is ignored", "gameserver": "it cannot be read"}
    notices = [(name, Notices((Fault("GameServerSet", "play", "lobby", "1", cause),))) for name, cause in said.items()]
    assert [each.service for each in _faults_in(notices)] == ["watcher", "gameserver"]
