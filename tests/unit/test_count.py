import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.capacity.count import CountState, Rule, Supply, Terms, plan_count
from trimtab.capacity.outlook import Outlook, OutlookTracker
from trimtab.capacity.traffic import Traffic
from trimtab.forecasting.series import DAY, Series

TERMS = Terms(lead=75, patience=60)
CPU_BOUND = Traffic(0, 5, 1000, 0, 0.05, 50, urgency=0.25, cpu_bound=True, cpu_idle=False)


def supply(replicas=2, demand=19, **fields):
    """Each pod can carry 3.8 cores."""
    return Supply(
        **{"replicas": replicas, "serving": replicas, "demand": demand, "smallest": 4, "room": 4, "reserve": 0.1}
        | {"traffic": CPU_BOUND}
        | fields
    )


def follow(supplies, terms=TERMS, outlook=Outlook()):  # noqa: B008
    state, counts = CountState(), []
    for step, each in enumerate(supplies):
        count, state = plan_count(state, each, outlook, terms, 5 * step, 5)
        counts.append(count)
    return counts


CASES = {
    "room for half as much again": (supply(), {}, Outlook(), 8, Rule.HEADROOM),
    "less where all of it is paid for": (supply(room=1, crowded=True), {}, Outlook(), 25, Rule.HEADROOM),
    "ahead of the forecast": (supply(), {}, Outlook(forecast=76), 20, Rule.FORECAST),
    "for a surge beyond an earlier one": (supply(), {"lead": 120}, Outlook(surge=19), 15, Rule.SURGE),
    "further beyond it if pods start slowly": (supply(), {"lead": 480}, Outlook(surge=19), 20, Rule.SURGE),
    "but not from a calm": (supply(demand=1.9), {"lead": 480}, Outlook(surge=38), 12, Rule.SURGE),
    "one pod to lose": (supply(1, 1), {}, Outlook(), 2, Rule.SURVIVE),
    "or none": (supply(1, 1), {"survive": "None"}, Outlook(), 1, Rule.HEADROOM),
    "one of three zones": (supply(domains=(2, 2, 2)), {"survive": "Zone"}, Outlook(), 9, Rule.SURVIVE),
    "the fullest of two": (supply(domains=(7, 1)), {"survive": "Zone"}, Outlook(), 24, Rule.SURVIVE),
    "the only zone cannot be survived": (supply(1, 1, domains=(1,)), {"survive": "Zone"}, Outlook(), 2, Rule.SURVIVE),
    "a ceiling on utilisation": (supply(), {"utilisation": 0.5}, Outlook(), 15, Rule.HEADROOM),
    "the minimum": (supply(), {"least": 12}, Outlook(), 12, Rule.MIN_REPLICAS),
    "the maximum, at once": (supply(9), {"most": 5}, Outlook(), 5, Rule.MAX_REPLICAS),
    "starting pods are supply": (supply(8, serving=2), {}, Outlook(), 8, Rule.HEADROOM),
}


@pytest.mark.parametrize(("given", "terms", "outlook", "replicas", "rule"), CASES.values(), ids=list(CASES))
def test_count(given, terms, outlook, replicas, rule):
    (count,) = follow([given], TERMS._replace(**terms), outlook)
    assert (count.replicas, count.rule) == (replicas, rule)


def test_a_climb_is_carried_forward():
    last = follow([supply(8, 19 + step) for step in range(12)])[-1]
    assert (last.rule, last.replicas) == (Rule.TREND, 14)


@pytest.mark.parametrize(("serving", "replicas"), [(10, 11), (9, 10)], ids=["all serve", "one is on its way"])
def test_a_lasting_shortfall_adds_replicas(serving, replicas):
    counts = follow([supply(10, serving=serving, exhausted=True)] * 4)
    assert [count.replicas for count in counts] == [10, 10, 10, replicas]


@pytest.mark.parametrize(("smallest", "periods"), [(4, 2), (1, 12)], ids=["they have grown", "they never do"])
def test_a_scale_in_waits_and_is_announced_first(smallest, periods):
    counts = [count[:2] for count in follow([supply(12, smallest=smallest)] * (13 + periods))]
    assert counts == [(12, 12)] * 12 + [(12, 9)] * periods + [(9, 9)]


def test_a_scale_in_takes_at_most_half():
    assert follow([supply(40, 1)] * 15)[-1].replicas == 20


@pytest.mark.parametrize("doubt", [{"settled": False}, {"exhausted": True, "serving": 3}])
def test_in_doubt_it_holds(doubt):
    assert {count[:2] for count in follow([supply(12, **doubt)] * 40)} == {(12, 12)}


@given(
    st.integers(1, 200),
    st.floats(0, 1e4),
    st.floats(0.005, 64),
    st.floats(0, 10),
    st.sampled_from(["None", "Pod", "Zone"]),
)
def test_under_constant_demand_the_count_comes_to_rest(replicas, demand, room, reserve, survive):
    state, counts, terms = CountState(), [], Terms(75, survive, most=500, patience=5)
    for step in range(150):
        given = supply(replicas, demand, smallest=room, room=room, reserve=reserve, domains=(1, 1, 1))
        count, state = plan_count(state, given, Outlook(), terms, 5 * step, 5)
        counts.append(replicas := count.replicas)
    assert len(set(counts[-20:])) == 1
    assert counts in (sorted(counts), sorted(counts, reverse=True))


def test_the_outlook_sees_a_daily_cliff_coming_and_remembers_its_height():
    minutes = np.arange(7 * 1440 + 598)
    tracker = OutlookTracker(Series(0, 60, np.where(minutes % 1440 >= 600, 40.0, 10.0)), lead=120)
    assert tracker.outlook.forecast >= 39
    assert tracker.outlook.surge == pytest.approx(30 * math.exp(-1), rel=0.01)
    assert not tracker.refit_is_due


def test_a_part_of_a_surge_is_remembered_for_weeks():
    tracker = OutlookTracker(Series(0, 60, np.where(np.arange(7 * 1440) == 9, 110.0, 10.0)), lead=60)
    assert tracker.outlook.surge == pytest.approx(20 * math.exp(-1 / 2), rel=0.01)


def test_the_outlook_starts_from_one_minute_and_bears_gaps():
    tracker = OutlookTracker(Series(DAY, 60, np.array([5.0])), lead=60)
    for cores in (math.nan, 5, 9, *[math.nan] * 60):
        tracker.observe(cores)
    assert (3 < tracker.outlook.surge < 4, math.isfinite(tracker.outlook.forecast), tracker.refit_is_due) == (True,) * 3


def test_a_step_is_not_carried_as_far():
    assert follow([supply(8, 19), supply(8, 57)])[-1].peak == 3 * 57
