"""The rule of pauses, and what each plan makes of it."""

from dataclasses import replace

import msgspec
import pytest
import yaml

from tests.builders import container, entry, node, pod
from tests.docs import example
from trimtab.api.conditions import ready, stalled
from trimtab.api.game import keys
from trimtab.api.horizontal.profile import PARKED_BY
from trimtab.api.pause import ActivePause, ClusterPause, Mode, Scope, Target, noted, parties_to_pod, permits, strictest
from trimtab.api.size import Amount, Size
from trimtab.errors import InputError
from trimtab_cli.pausing.scope import Options, scope_of
from trimtab_recommender.caps import Capped
from trimtab_resizer.plan import next_resize

WEB, LOBBY = Target("ServiceLevelAgreement", "web"), Target("GameServerSet", "lobby")
GROW_ONLY = ActivePause(Scope(), Mode.GROW_ONLY, "ClusterPause all")

SCOPES = {
    "the cluster": (Scope(), True),
    "its namespace": (Scope("shop"), True),
    "another namespace": (Scope("bank"), False),
    "itself": (Scope("shop", WEB), True),
    "its namesake elsewhere": (Scope("bank", WEB), False),
    "another kind of its name": (Scope("shop", Target("GameServerSet", "web")), False),
}


@pytest.mark.parametrize(("scope", "holds"), SCOPES.values(), ids=list(SCOPES))
def test_what_a_pause_covers(scope, holds):
    assert permits(strictest([ActivePause(scope, Mode.PAUSED, "")], "shop", [WEB]), shrinks=False) is not holds


def test_a_narrower_pause_cannot_loosen_a_wider_one():
    wide, narrow = ActivePause(Scope(), Mode.PAUSED, "a"), ActivePause(Scope("shop", WEB), Mode.GROW_ONLY, "b")
    assert strictest([wide, narrow], "shop", [WEB]) == strictest([narrow, wide], "shop", [WEB]) == wide


def test_a_pod_is_held_by_its_fleet_and_by_what_parked_it():
    marked = pod(metadata={"labels": {keys.OWNER: "lobby"}, "annotations": {PARKED_BY: "shop"}})
    assert {WEB, LOBBY, Target("IntelligentHorizontalPodAutoscaler", "shop")} < set(parties_to_pod(marked, "web"))


def test_a_pause_hides_no_failure():
    assert [each.reason for each in noted(ready("Active", ""), GROW_ONLY)] == ["GrowOnly", "GrowOnly"]
    assert [each.reason for each in noted(stalled("Conflict", ""), GROW_ONLY)] == ["Conflict", "Conflict", "GrowOnly"]


def test_a_stored_grant_to_shrink_does_not_hold_up_one_to_grow():
    pods = [pod("large", container(cpu=900)), pod("small", container(cpu=300))]
    grants = [entry(each, 500, granted=True) for each in pods]
    chosen = next_resize(grants, node(4000), pods, lambda _: False, (), lambda r: permits(GROW_ONLY, shrinks=r.shrinks))
    assert (chosen.pod.key.name, chosen.parties) == ("small", [WEB])
    assert replace(chosen, sizes={"api": Size(Amount(500, 500), Amount(1, 1))}).shrinks


def test_grow_only_keeps_the_cpu_and_still_adds_memory():
    kept = Capped(Size(Amount(200, 200), Amount(9, 9)), 5, None).at_least(Size(Amount(500, 500), Amount(4, 4)))
    assert (kept.size, kept.floor, kept.binding) == (Size(Amount(500, 500), Amount(9, 9)), 500, "GrowOnly")


def test_the_example():
    pause = ActivePause.of(msgspec.convert(yaml.safe_load(example("docs/stopping.md", "yaml")), ClusterPause))
    assert pause.scope == scope_of("sla/checkout", Options(namespace="shop"))


REFUSED = {
    "nothing is named": (None, {}),
    "cannot be given with": ("sla/web", {"all": True}),
    "not a namespace's name": (None, {"namespace": "", "all": True}),
    "not an object's name": ("sla/..", {}),
    "does not take that kind": ("node/web", {}),
}


@pytest.mark.parametrize(("words", "arguments"), REFUSED.items())
def test_what_is_no_scope(words, arguments):
    with pytest.raises(InputError, match=words):
        scope_of(arguments[0], Options(**arguments[1]))
