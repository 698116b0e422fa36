"""The ReplicaProfile's plan."""

from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import NOW
from tests.unit.horizontal.objects import WEB, at, pod, workload
from trimtab.api.horizontal.profile import DELETION_COST, ProfileSpec
from trimtab.api.pause import ActivePause, Mode, Scope
from trimtab.api.size_requests import STANDBY
from trimtab_horizontal.pod_state import OWN_COST, WAKING_SINCE, State, is_drained
from trimtab_horizontal.profile.order import LOWEST_COST, removal_order
from trimtab_horizontal.profile.plan import plan, wanted_counts
from trimtab_horizontal.profile.selection import select
from trimtab_horizontal.profile.transitions import Context, toward

CONTEXT = Context("web", NOW, 120)
STATES = {"O": "Online", "C": "Cutoff", "S": "Standby"}
CHOSEN = {DELETION_COST: str(LOWEST_COST), OWN_COST: "7", "trimtab.io/parked-by": "web"}


def spec(online, cutoff=0, standby=0, **more):
    counts = {"onlineReplicas": online, "cutoffReplicas": cutoff, "standbyReplicas": standby}
    return msgspec.convert({"scaleTargetRef": WEB} | counts | more, ProfileSpec)


def numbered(letters):
    return [pod(f"web-{ordinal}", STATES[letter]) for ordinal, letter in enumerate(letters)]


SELECTIONS = [
    ("OOOOOO", (4, 2, 0), "OOOOCC"),
    ("OOCCCC", (4, 2, 0), "OOOOCC"),
    ("OOOOOO", (2, 1, 1), "OOCSDD"),
    ("OCSS", (3, 0, 0), "OOOD"),
    ("OOC", (5, 0, 0), "OOO"),
    ("OOOOOOOOOOO", (9, 2, 0), "OOOOOOOOOCC"),
    ("OCO", (2, 0, 0), "OOD"),
]


@pytest.mark.parametrize(("before", "wanted", "after"), SELECTIONS)
def test_a_stateful_sets_pods_by_ordinal(before, wanted, after):
    chosen = {
        each.key.name: state for each, state in select(workload(numbered(before), kind="StatefulSet"), wanted, NOW)
    }
    assert "".join(chosen[f"web-{ordinal}"].name[0] for ordinal in range(len(before))) == after


@given(st.text("OCS", max_size=12), st.tuples(*[st.integers(0, 6)] * 3))
def test_selection_fills_the_states_in_order_and_takes_no_more_out_of_service_than_it_must(letters, wanted):
    pods = numbered(letters)
    chosen, left = select(workload(pods), wanted, NOW), len(pods)
    for state, count in zip(State, (*wanted, 99), strict=True):
        assert [each for _, each in chosen].count(state) == min(count, left)
        left -= min(count, left)
    stay = sum(state is State.ONLINE and bool(each.ready_since) for each, state in chosen)
    assert stay == min(letters.count("O"), wanted[0])


def cost(text):
    return {"annotations": {DELETION_COST: text}}


# The first of each pair goes first, although its name sorts last.
ORDER = {
    "no node": ({"node": "", "phase": "Pending"}, {"phase": "Pending"}),
    "pending": ({"phase": "Pending"}, {"phase": "Unknown", "ready": False}),
    "unready": ({"ready": False} | cost("9"), {}),
    "a lower cost": (cost("-1"), {"since": at(-1)}),
    "an invalid cost is 0": (cost("2147483648"), cost("1")),
    "a crowded node": ({"node": "crowded"}, {"since": at(-1)}),
    "ready for less time": ({"since": at(-10)}, {}),
    "newer": ({"started": at(-100), "since": at(-10)}, {"since": at(-11)}),
}


@pytest.mark.parametrize(("first", "second"), ORDER.values(), ids=list(ORDER))
def test_a_deployments_order(first, second):
    pods = pod("z", **first), pod("a", **second), pod("other", node="crowded")
    order = removal_order(workload(pods), NOW)
    assert order(pods[0]) < order(pods[1])


def test_the_scale_falls_only_when_the_chosen_pods_are_marked_and_out_of_service():
    def decided(victim):
        return plan(spec(1), workload([pod("a", **cost("100")), victim]), CONTEXT)

    first = decided(pod("b", **cost("7")))
    assert (first.scale, [(each.gate, each.annotations) for each in first.transitions]) == (None, [(False, CHOSEN)])
    assert decided(pod("b", "Cutoff", annotations=CHOSEN, ready=True, since=at(-5))).scale is None
    assert decided(pod("b", "Cutoff", annotations=CHOSEN, since=at(-1))).scale is None
    assert decided(pod("b", "Cutoff", annotations=CHOSEN, since=at(-2))).scale == 1


def test_a_silent_kubelet_does_not_block_for_ever():
    assert is_drained(pod("b", "Cutoff", ready=True, since=at(-30)), NOW)


@pytest.mark.parametrize(("marks", "restored"), [({}, "7"), ({OWN_COST: ""}, None), ({DELETION_COST: "9"}, "9")])
def test_a_pod_that_returns_has_the_users_cost(marks, restored):
    back = toward(pod("b", "Cutoff", annotations=CHOSEN | marks), State.ONLINE, CONTEXT)
    after = {name: value for name, value in (CHOSEN | marks | back.annotations).items() if value is not None}
    assert (back.gate, after) == (True, {DELETION_COST: restored} if restored else {})


def test_a_pod_shrinks_only_when_its_requests_are_over():
    assert STANDBY not in toward(pod("a"), State.STANDBY, CONTEXT).annotations
    assert '"cpu":"50m"' in toward(pod("a", "Standby"), State.STANDBY, CONTEXT).annotations[STANDBY]


def test_during_a_rollout_the_scale_is_set_and_no_pod_is_parked():
    def of(name):
        return {
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": True}
            ]
        }

    decided = plan(spec(1, 1), workload([pod(name, metadata=of(name)) for name in "abc"]), CONTEXT)
    assert (decided.transitions, decided.scale, decided.obstacle.reason) == ((), 2, "StateChangeSkipped")


def test_a_fleet_is_only_scaled():
    decided = plan(spec(1), workload(numbered("OOO"), kind="GameServerSet", group="game.kruise.io"), CONTEXT)
    assert (decided.transitions, decided.scale, decided.obstacle) == ((), 1, None)


@pytest.mark.parametrize("plug_in", ["podSorter", "podTrafficController"])
def test_an_external_plug_in_is_reported_and_removes_nothing(plug_in):
    behavior = {plug_in: {"type": "External", "external": {"name": "mine"}}}
    down, up = (plan(spec(count, behavior=behavior), workload(numbered("OOO")), CONTEXT) for count in (1, 5))
    assert (down.transitions, down.scale, up.scale) == ((), None, 5)
    assert f"spec.behavior.{plug_in}" in str(down.obstacle)


DIRECTIONS = {
    "a crashed pod is no scale-down": ("Up", (2, 0, 0), "OOO", 4, (4, 0, 0)),
    "a surge pod is no scale-up": ("Neither", (9, 0, 0), "OOOOO", 4, (4, 0, 0)),
    "parking is a way down": ("Up", (2, 2, 0), "OOOO", 4, (4, 0, 0)),
    "no pod is made to be parked": ("Down", (8, 2, 0), "OOOO", 4, (4, 0, 0)),
    "a parked pod may return": ("Down", (4, 0, 0), "OOCC", 4, (4, 0, 0)),
}


@pytest.mark.parametrize(
    ("direction", "counts", "letters", "scale", "wanted"), DIRECTIONS.values(), ids=list(DIRECTIONS)
)
def test_a_direction(direction, counts, letters, scale, wanted):
    assert wanted_counts(spec(*counts, allowedScalingDirection=direction), workload(numbered(letters), scale)) == wanted


GROW_ONLY = replace(CONTEXT, pause=ActivePause(Scope(), Mode.GROW_ONLY, "ClusterPause all"))


@pytest.mark.parametrize(("wanted", "scale", "moved"), [((1, 1), None, 0), ((3, 0), None, 1), ((5, 0), 5, 1)])
def test_grow_only_parks_and_removes_nothing(wanted, scale, moved):
    decided = plan(spec(*wanted), workload(numbered("OOC"), kind="StatefulSet"), GROW_ONLY)
    writes = [each.state for each in decided.transitions if each.gate is not None]
    assert (decided.scale, writes) == (scale, [State.ONLINE] * moved)


def test_the_time_to_wake_does_not_run_under_a_pause():
    size = '{"containers":{},"restore":{"api":{"requests":{"cpu":"2"},"limits":{"cpu":"2"}}}}'
    overdue = pod("web-0", "Standby", annotations={STANDBY: size, WAKING_SINCE: "1"})
    held = toward(overdue, State.ONLINE, GROW_ONLY)
    assert toward(overdue, State.ONLINE, CONTEXT).replaces
    assert (held.replaces, held.annotations[WAKING_SINCE]) == (False, None)
