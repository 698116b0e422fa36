"""A field that Git holds too, on a virtual clock."""

from datetime import timedelta
from itertools import groupby

import msgspec
import pytest

from tests.builders import NOW
from tests.unit.game.servers import fleet_of, ids_in, servers_of
from trimtab.api.game import keys
from trimtab.api.game.ids import Ids
from trimtab.api.game.server_set import GameServerSet
from trimtab.capacity.reverts import Reverts
from trimtab_gameserver.fleet import restraints
from trimtab_gameserver.fleet.fleet import Fleet


def tug(seconds, theirs, ours=lambda _: 5):
    """`theirs` gives the value that is applied in a second, if one is. Returns our writes' times and the condition."""
    reverts, value, writes, shown = Reverts(5), 2, [], []
    for second in range(seconds):
        now, value = NOW + timedelta(seconds=second), theirs(second) or value
        standing = reverts.standing("uid", "spec.replicas", value, ours(second), now)
        shown.append(bool(standing.conditions))
        if value != ours(second) and not standing.held:
            reverts.wrote("uid", value, ours(second), now)
            value = ours(second)
            writes.append(second)
    return writes, [(state, len(list(run))) for state, run in groupby(shown)]


def every(interval, until=10**9):
    return lambda second: 2 if second % interval == 0 and second < until else None


def test_a_day_of_self_heal_costs_two_writes_an_hour_and_one_condition():
    writes, shown = tug(86_400, every(10))
    assert writes[:7] == [0, 10, 20, 140, 380, 860, 1820]
    assert (len(writes), shown) == (53, [(False, 30), (True, 86_370)])


def test_a_count_that_moves_with_the_load_is_no_new_fight():
    writes, shown = tug(3600, every(10), ours=lambda second: 5 + second // 7 % 3)
    assert len(writes) < 20
    assert [state for state, _ in shown] == [False, True]


def test_it_recovers_by_itself():
    assert tug(600, every(10, until=100)) == ([0, 10, 20, 140], [(False, 30), (True, 140), (False, 430)])


def test_another_value_ends_the_wait():
    writes, shown = tug(600, lambda second: 1 if second == 60 else every(10, until=50)(second))
    assert (writes, shown[-1][0]) == ([0, 10, 20, 60], False)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (every(3600), lambda _: 5),
        (lambda second: 10 + second if second % 60 == 0 else None, lambda _: 5),
        (lambda _: None, lambda second: 2 + second // 20 % 2),
    ],
    ids=["a deployment an hour", "edits by hand", "our own ups and downs"],
)
def test_these_are_no_reverts(theirs, ours):
    assert tug(20_000, theirs, ours)[1] == [(False, 20_000)]


def set_by(manager, applied, **entry):
    """A set of four with no protection, three of them allocated, whose count has just been set to 1."""
    written = "0 1A 2A 3A"
    fleet = fleet_of(1, ids_in(written), {keys.APPLIED_REPLICAS: applied} if applied else {}, protectedOpsStates=[])
    manifest = msgspec.to_builtins(fleet.owner)
    fields = {"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": {"f:replicas": {}}}}
    manifest["metadata"]["managedFields"] = [fields | entry]
    fleet = Fleet(msgspec.convert(manifest, GameServerSet), fleet.revisions, fleet.update, fleet.managed)
    return fleet, servers_of(fleet, written)


WRITERS = {
    "Flux, with the same count": (set_by("kustomize-controller", "1", operation="Apply"), "", "1-3"),
    "Argo CD": (set_by("argocd-controller", "1"), "", "1-3"),
    "a replace": (set_by("kubectl-replace", None), "", "1-3"),
    "a new count under an HPA": (set_by("argocd-controller", "2"), "the HPA", "1-3"),
    "a new count": (set_by("argocd-controller", "4"), "", "1"),
    "kubectl scale": (set_by("kubectl", "1", subresource="scale"), "", "1"),
    "the HPA itself": (set_by("kube-controller-manager", "1", subresource="scale"), "the HPA", "1"),
}


@pytest.mark.parametrize(("found", "count_owner", "left"), WRITERS.values(), ids=list(WRITERS))
def test_only_a_count_that_is_meant_ends_a_match(found, count_owner, left):
    result, notes = restraints.scale_within(*found, 1, None, by_rule=False, count_owner=count_owner)
    assert (str(result.managed), [note.type for note in notes]) == (left, ["Reverted"] * (left != "1"))


def test_reserved_ids_that_keep_being_reverted_are_written_three_times():
    fleet, reverts, written = fleet_of(1, "0,1", scaleStrategy={"scaleDownStrategyType": "ReserveIds"}), Reverts(5), []
    for _ in range(5):
        result, _ = restraints.scale_within(fleet, servers_of(fleet, "0 1"), 1, None, by_rule=False, count_owner="")
        result, notes = restraints.without_reverted(fleet.owner, result, reverts, NOW)
        restraints.note_writes(fleet.owner, result, reverts, NOW)
        written.append(str(result.reserved))
    assert (written, result.managed, result.implicit) == (["1", "1", "1", "", ""], Ids.of([0]), Ids.of([1]))
    assert "spec.reserveGameServerIds keeps being set back" in notes[0].message
