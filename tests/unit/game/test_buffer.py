"""The buffer rule."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.game.servers import NOW, fleet_of, game_of, pod_of
from trimtab.api.game import keys
from trimtab.api.game.autoscaling import Autoscaling
from trimtab.errors import InputError
from trimtab_gameserver.actions import WakeAt
from trimtab_gameserver.fleet.buffer import Buffer, Census, autoscale, retire_waiting
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.stored import stamp


@pytest.mark.parametrize(
    ("census", "least", "most", "replicas"),
    [
        (Census(10, 2), "3", None, 11),
        (Census(10, 2), "3.1", None, 12),
        (Census(10, 2), "0.5", None, 16),
        (Census(100, 10), "0.2", None, 113),
        (Census(100, 10), "20%", None, 113),
        (Census(5, 3, waiting=2), "3", None, 3),
        (Census(10, 8), None, "5", 7),
        (Census(10, 5), "0.5", None, 10),
        (Census(0, 0), "0.5", None, 1),
        (Census(10, 2), "9", "3", 11),
        (Census(9, 1), "0.1", None, 9),  # in floating point, 0.1 * 9 / 0.9 is a hair above 1
    ],
)
def test_kedas_rule(census, least, most, replicas):
    assert Buffer.parse(least, most, "metadata").replicas(census) == replicas


def test_a_set_is_active_while_it_needs_or_has_a_server():
    cases = ("1", Census(0, 0)), (None, Census(2, 0, waiting=1)), (None, Census(2, 0, waiting=2))
    assert [Buffer.parse(least, None, "").is_active(census) for least, census in cases] == [True, True, False]


@pytest.mark.parametrize(
    ("least", "most"), [("-1", None), ("few", None), ("nan", None), ("1e99", None), ("1", "2.5"), ("1", "-1")]
)
def test_bad_metadata_is_an_error(least, most):
    with pytest.raises(InputError, match=r"metadata\.m..Available"):
        Buffer.parse(least, most, "metadata")


def test_our_own_rule_has_no_tolerance_and_waits_before_it_shrinks():
    rule = Autoscaling(min_available=5, max_available=8, max_replicas=1001)
    assert autoscale(rule, Census(1000, 4), surplus_has_lasted=False) == 1001
    assert autoscale(rule, Census(1000, 0), surplus_has_lasted=False) == 1001
    assert [autoscale(rule, Census(10, 10), surplus_has_lasted=lasted) for lasted in (False, True)] == [10, 8]


def test_a_waiting_server_is_killed_once_its_time_is_up():
    def waiting(seconds):
        since = {keys.OPS_STATE_TIME: stamp(NOW - timedelta(seconds=seconds))}
        pod = pod_of(labels={keys.OPS_STATE: "WaitToBeDeleted"}, annotations=since)
        return Server(fleet_of(), 0, pod, game_of(opsState="WaitToBeDeleted"))

    early, due = retire_waiting(Autoscaling(), [waiting(29), waiting(30)], NOW)
    assert (early, due.body) == (WakeAt(NOW + timedelta(seconds=1)), {"spec": {"opsState": "Kill"}})


@given(st.integers(0, 500), st.integers(0, 500), st.integers(1, 99))
def test_a_share_is_met_by_the_fewest_servers(busy, idle, percent):
    total = Buffer.parse(f"{percent}%", None, "").replicas(Census(busy + idle, idle))
    assert 100 * (total - busy) >= percent * total
    assert total in (busy + idle, busy + 1) or 100 * (total - 1 - busy) < percent * (total - 1)
