"""The IHPA's plan, on a virtual clock."""

from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.builders import NOW
from tests.unit.horizontal.objects import at, autoscaler, pod, target, workload
from tests.unit.horizontal.specs import (
    checker,
    cron,
    dynamic,
    external,
    gray,
    per_pod,
    reactive,
    resource,
    static,
    window,
)
from trimtab.api.horizontal.autoscaler import AutoscalerStatus
from trimtab.api.horizontal.fields import Static
from trimtab.api.horizontal.portrait import Point, PortraitData, TimeSeries
from trimtab.api.horizontal.profile import ReplicaProfile
from trimtab.api.meta import find_condition
from trimtab.errors import InputError
from trimtab.metrics.queries import Reading
from trimtab_horizontal.autoscaler.plan import Observed, as_found, plan
from trimtab_horizontal.autoscaler.providers import Dynamic, schedule_of
from trimtab_horizontal.autoscaler.stability import Findings, is_broken
from trimtab_horizontal.autoscaler.validation import rules_of, validate

REACTIVE = dynamic(reactive(), priority=2)


def count(replicas):
    return Dynamic(None if replicas is None else PortraitData("Static", static=Static(replicas)))


class Run:
    """Plans again and again. Between two plans, all that is kept is what the API server would store."""

    def __init__(self, replicas, *providers, **spec):
        self.autoscaler, self.profile = autoscaler(*(providers or [REACTIVE]), **spec), None
        self.replicas, self.seconds, self.portrait, self.findings = replicas, 0, count(replicas), None
        self.step()

    def step(self, wants=..., *, after=0):
        self.seconds += after
        self.portrait = self.portrait if wants is ... else wants if isinstance(wants, Dynamic) else count(wants)
        observed = Observed(self.autoscaler, self.profile, self.replicas, {"Reactive": self.portrait}, self.findings)
        self.plan = plan(observed, at(self.seconds))
        stored = msgspec.json.decode(msgspec.json.encode(self.plan.status), type=AutoscalerStatus)
        self.autoscaler = replace(self.autoscaler, status=stored)
        self.profile = self.plan.profile and ReplicaProfile(self.autoscaler.metadata, self.plan.profile)
        return self.counts

    @property
    def counts(self):
        return self.profile and (self.profile.spec.online_replicas, sum(self.profile.spec.counts[1:]))

    def to_the_end(self):
        """The counts by second, woken only by its own timers."""
        changes = {self.seconds: self.counts}
        while self.plan.due:
            before = self.counts
            if self.step(after=(self.plan.due - NOW).total_seconds() - self.seconds) != before:
                changes[self.seconds] = self.counts
        assert self.autoscaler.status.gray is None
        return changes

    def reason(self, type_):
        return find_condition(self.autoscaler.status.conditions, type_).reason

    def sees(self, *, trouble, after=0):
        self.findings = Findings(tuple(rules_of(self.autoscaler.spec)) if trouble else ())
        return self.step(after=after)


SHOP = static(2), cron(window("0 8 * * *", "0 20 * * *", 6, "Europe/Paris"), priority=2), REACTIVE
CHOICES = {
    "the floor": (11, 4, "Cron", 6, "DesiredWithinRange"),
    "above the floor": (11, 9, "Dynamic-Reactive", 9, "DesiredWithinRange"),
    "a tie goes to the first": (11, 6, "Cron", 6, "DesiredWithinRange"),
    "the maximum": (11, 30, "Dynamic-Reactive", 20, "TooManyReplicas"),
    "priority beats size": (1, 1, "Dynamic-Reactive", 1, "DesiredWithinRange"),
    "0 is a value": (1, 0, "Dynamic-Reactive", 1, "TooFewReplicas"),
    "no reactive value": (1, None, "Static", 2, "DesiredWithinRange"),
}


@pytest.mark.parametrize(("hour", "wants", "provider", "replicas", "limit"), CHOICES.values(), ids=list(CHOICES))
def test_the_choice(hour, wants, provider, replicas, limit):
    run = Run(5, *SHOP)
    assert run.step(wants, after=hour * 3600) == (replicas, 0)
    assert (run.autoscaler.status.current_portrait_value.provider, run.reason("ScalingLimited")) == (provider, limit)


def test_a_time_series():
    expires = datetime.fromtimestamp(2200, UTC)
    data = PortraitData("TimeSeries", time_series=TimeSeries((Point(1000, 4), Point(1600, 3))), expire_time=expires)
    found = [schedule_of(data, datetime.fromtimestamp(time, UTC)) for time in (999, 1000, 1599, 1600, 2199, 2200)]
    assert [each.replicas for each in found] == [None, 4, 4, 3, 3, None]
    assert [each.next_edge.timestamp() for each in found[:-1]] == [1000, 1600, 1600, 2200, 2200]


def test_a_holiday_overrides_a_weekday_and_both_keep_their_timers():
    weekdays = cron(window("0 8 * * 1-5", "0 18 * * *", 20))
    run, seen = Run(20, static(5, 0), weekdays, cron(window("0 0 25 12 *", "0 0 26 12 *", 2), priority=2)), []
    run.step(after=357 * 86400 + 12 * 3600)
    while run.plan.due.day < 27:
        run.step(after=(run.plan.due - NOW).total_seconds() - run.seconds)
        seen.append((f"{at(run.seconds):%d %H}", run.counts[0]))
    assert seen == [("24 18", 5), ("25 00", 2), ("25 08", 2), ("25 18", 2), ("26 00", 5), ("26 08", 20), ("26 18", 5)]


def test_outside_its_only_window_the_count_stays():
    run = Run(3, cron(window("0 9 * * *", "0 18 * * *", 10)))
    assert [run.counts, run.step(after=9 * 3600), run.step(after=9 * 3600)] == [None, (10, 0), (10, 0)]
    assert run.reason("ScalingActive") == "NoValidPortraitValue"


GRAY = {
    "5 to 1": (5, 1, ("Cutoff", 50, 30, 60), {0: (3, 2), 30: (1, 4), 90: (1, 0)}),
    "2 to 12": (2, 12, ("Online", 30, 60), {0: (5, 0), 60: (8, 0), 120: (11, 0), 180: (12, 0)}),
    "10 to 8": (10, 8, ("Deleted", 10, 30), {0: (9, 0), 270: (8, 0)}),
    "a clamped value": (2, 99, ("Online", 50, 60), {0: (11, 0), 60: (20, 0)}),
    "the other direction": (2, 12, ("Cutoff", 50, 30, 60), {0: (12, 0)}),
}


@pytest.mark.parametrize(("start", "goal", "strategy", "changes"), GRAY.values(), ids=list(GRAY))
def test_a_gray_change(start, goal, strategy, changes):
    run = Run(start, behavior=gray(*strategy))
    run.step(goal)
    assert run.to_the_end() == changes
    assert run.autoscaler.status.previous_portrait_value.replicas == start


@pytest.mark.parametrize(
    ("start", "goal", "strategy", "changes"),
    [
        (2, 12, ("Online", 30, 60), {500: (8, 0), 560: (11, 0), 620: (12, 0)}),
        (5, 1, ("Cutoff", 50, 30, 60), {500: (1, 4), 560: (1, 0)}),
    ],
    ids=["up", "down, before its observation"],
)
def test_a_step_that_has_not_reached_the_profile_is_made_again_and_lasts_its_time(start, goal, strategy, changes):
    run = Run(start, behavior=gray(*strategy))
    run.step(goal)
    unwritten = run.profile
    for _ in range(5):
        run.profile = unwritten
        run.step(after=100)
    assert run.plan.repeats_step
    assert run.to_the_end() == changes


LAST_STEPS = {
    "a rise": (2, 12, ("Online", 50, 60)),
    "the end of an observation": (9, 1, ("Cutoff", 100, 30, 60)),
    "a step with no observation": (9, 1, ("Standby", 50, 60)),
    "a step that deletes": (9, 1, ("Deleted", 50, 60)),
}


@pytest.mark.parametrize("doubt", [{}, {"pending": True}, {"failure": "no sample"}], ids=["sure", "pending", "failing"])
@pytest.mark.parametrize(("start", "goal", "strategy"), LAST_STEPS.values(), ids=list(LAST_STEPS))
def test_the_last_step_is_not_taken_back_if_its_record_is_left_behind(start, goal, strategy, doubt):
    run = Run(start, behavior=gray(*strategy))
    run.step(goal)
    left_behind = run.autoscaler
    assert (run.step(after=60), run.autoscaler.status.gray) == ((goal, 0), None)
    run.autoscaler = left_behind
    assert (run.step(count(goal)._replace(**doubt)), run.autoscaler.status.gray) == ((goal, 0), None)


def test_the_first_value_is_applied_at_once():
    assert Run(10, static(2), behavior=gray("Cutoff", 10, 30)).counts == (2, 0)


def test_a_new_value_starts_from_the_real_count_and_keeps_the_interval():
    run = Run(10, behavior=gray("Cutoff", 25, 30, 100))
    assert [run.step(2), run.step(6, after=10)] == [(8, 2), (8, 2)]
    assert run.to_the_end() == {10: (8, 2), 30: (7, 3), 100: (7, 1), 120: (6, 2), 220: (6, 0)}


def test_the_same_count_from_another_provider_restarts_nothing():
    run = Run(10, static(2), REACTIVE, behavior=gray("Cutoff", 50, 30))
    assert [run.step(2), run.step(None, after=10), run.step(after=20)] == [(6, 4), (6, 4), (2, 0)]


def test_parked_pods_return_first_and_the_others_finish_their_observation():
    run = Run(10, behavior=gray("Standby", 100, 30, 60))
    assert [run.step(4), run.step(7, after=20)] == [(4, 6), (7, 3)]
    assert run.to_the_end() == {20: (7, 3), 60: (7, 0)}


def test_a_wavering_count_does_not_keep_pods_parked_for_ever():
    run = Run(10, behavior=gray("Cutoff", 100, 1, 60))
    run.step(6)
    assert [run.step(wants, after=20) for wants in (5, 6, 5, 6)] == [(5, 5), (6, 4), (5, 1), (6, 0)]


@pytest.mark.parametrize("doubt", [Dynamic(failure="no sample"), Dynamic(pending=True)], ids=["failing", "pending"])
def test_in_doubt_nothing_goes_down_but_for_the_maximum(doubt):
    run = Run(10, static(2), REACTIVE, behavior=gray("Cutoff", 50, 30))
    assert [run.step(4), run.step(doubt, after=500), run.step(4)] == [(7, 3), (7, 3), (4, 0)]
    run.autoscaler = replace(run.autoscaler, spec=autoscaler(static(1), REACTIVE, maxReplicas=3).spec)
    assert run.step(doubt) == (3, 0)


@pytest.mark.parametrize(
    ("up", "down", "direction"), [(True, True, "Neither"), (True, False, "Down"), (False, True, "Up")]
)
def test_a_disabled_direction(up, down, direction):
    strategy = gray("Cutoff", 50, 30)["scaleDown"]
    run = Run(10, behavior={"scaleUp": {"disabled": up}, "scaleDown": strategy | {"disabled": down}})
    assert (run.step(2), run.profile.spec.allowed_scaling_direction) == ((2, 0) if down else (6, 4), direction)


def guarded(action, replicas, behavior):
    return Run(
        replicas, behavior=behavior, stabilityCheckers=[checker(action, external("errors", value="0"), cool_down=100)]
    )


def test_pause_holds_the_step_until_it_has_been_quiet_for_the_cool_down():
    run = guarded("Pause", 5, gray("Cutoff", 50, 30, 60))
    assert [run.step(1), run.sees(trouble=True, after=40), run.sees(trouble=False, after=10)] == [(3, 2)] * 3
    assert [run.sees(trouble=True, after=90), run.sees(trouble=False, after=10)] == [(3, 2)] * 2
    assert run.to_the_end() == {150: (3, 2), 250: (1, 4), 310: (1, 0)}


def test_rollback_returns_every_parked_pod_also_in_the_observation():
    run = guarded("Rollback", 10, gray("Cutoff", 100, 30, 600))
    assert [run.step(8), run.step(5, after=30), run.sees(trouble=True, after=60)] == [(8, 2), (5, 5), (10, 0)]
    assert run.reason("Stable") == "RolledBack"
    run.sees(trouble=False, after=10)
    assert run.to_the_end() == {100: (10, 0), 200: (5, 5), 800: (5, 0)}


def test_trouble_holds_a_scale_up_only_if_it_is_gray():
    staged, plain = guarded("Rollback", 2, gray("Online", 50, 30)), guarded("Rollback", 2, {})
    assert [staged.step(12), staged.sees(trouble=True)] == [(7, 0), (2, 0)]
    assert [plain.sees(trouble=True), plain.step(12), plain.step(3)] == [(2, 0), (12, 0), (12, 0)]


@given(
    st.sampled_from(["Cutoff", "Deleted"]),
    st.integers(1, 100),
    st.lists(st.tuples(st.integers(1, 20), st.integers(0, 90), st.booleans())),
)
def test_any_history_ends_at_the_last_value_and_never_makes_a_pod_to_park(state, percent, history):
    run = guarded("Rollback", 10, gray(state, percent, 30, 45) | gray("Online", percent, 20))
    wants = 10
    for wants, seconds, trouble in history:
        before = sum(run.counts)
        run.portrait = count(wants)
        online, parked = run.sees(trouble=trouble, after=seconds)
        assert 1 <= online <= online + parked <= max(before, online) <= 20
        assert run.step() == (online, parked)
    run.sees(trouble=False)
    run.to_the_end()
    assert run.counts == (wants, 0)


RULES = {
    "utilisation": (resource(averageUtilization=60), ">=", [0.5, 0.7], True),
    "a mean": (per_pod("errors", averageValue="600m"), ">", [0.5, 0.7], False),
    "a sum": (external("errors", value="300m"), "==", [0.1, 0.2], True),
    "a sum per pod": (external("errors", averageValue="1"), "<", [1.9], True),
    "under a thousandth": (external("errors", value="0.0005"), "<=", [0.0006], False),
}


@pytest.mark.parametrize(("metric", "operator", "values", "broken"), RULES.values(), ids=list(RULES))
def test_a_rule(metric, operator, values, broken):
    readings = [Reading(value, NOW, name) for name, value in zip("ab", values, strict=False)]
    pods = [pod("a"), pod("b", ready=False), pod("c", "Cutoff")]
    assert is_broken(target(metric | {"operator": operator}), readings, workload(pods)) is broken


WRONG = {
    "spec.minReplicas: 30 is above": {"minReplicas": 30},
    r"portraitProviders\[0\].static": {"portraitProviders": [{"type": "Static", "priority": 1}]},
    r"\[1\].dynamic.portraitType: REACTIVE is used twice": {
        "portraitProviders": [REACTIVE, dynamic(reactive() | {"portraitType": "REACTIVE"})]
    },
    "portraitType: 'a/b'": {"portraitProviders": [dynamic(reactive() | {"portraitType": "a/b"})]},
    "scaleDown.grayStrategy.grayState": {"behavior": {"scaleDown": gray("Online", 1, 1)["scaleUp"]}},
    r"metrics\[0\].operator": {"stabilityCheckers": [checker("Pause", external("a", value=1), None)]},
    r"metrics\[0\].pods.target: it has no amount": {"stabilityCheckers": [checker("Pause", per_pod("a", value=1))]},
    "resource.name: 'gpu'": {"stabilityCheckers": [checker("Pause", resource("gpu", averageValue=1))]},
}


@pytest.mark.parametrize(("words", "spec"), WRONG.items(), ids=list(WRONG))
def test_a_wrong_spec_is_named(words, spec):
    with pytest.raises(InputError, match=words):
        validate(autoscaler(**spec).spec)


def test_after_a_pause_it_steps_down_from_a_count_that_was_set_by_hand():
    run = Run(2, behavior=gray("Deleted", 25, 60))
    run.autoscaler, run.profile = as_found(run.autoscaler, run.profile, workload([], replicas=10))
    assert run.step() == (8, 0)
