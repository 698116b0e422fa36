from fractions import Fraction

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import NOW, container, pod
from trimtab.api import duration, quantity
from trimtab.api.conditions import condition, stamped
from trimtab.api.manifest import to_yaml
from trimtab.api.names import shorten
from trimtab.api.pod import ResizeState
from trimtab.api.selector import LabelSelector, Requirement
from trimtab.errors import InputError

QUANTITIES = {
    "200m": Fraction(1, 5), 10: 10, "+1.5Gi": 1536 * 2**20, "1e3": 1000, "1E-3": Fraction(1, 1000), "1E": 10**18,
    "1Ei": 2**60, ".5": Fraction(1, 2), "5.": 5, "-100M": -(10**8), "250u": Fraction(1, 4000), "1k": 1000,
}  # fmt: skip


@pytest.mark.parametrize(("text", "value"), QUANTITIES.items())
def test_quantity(text, value):
    assert quantity.parse(text) == value


@pytest.mark.parametrize("text", ["200ms", "", "NaN", "1K", "1 Gi", "1e", "\u0661", "1\n", "1_0"])
def test_not_a_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        quantity.parse(text)


def test_whatever_the_api_server_accepts_has_a_value():
    assert [quantity.units("cpu", text) for text in ("1e102", "1e999999999", "1e-999999999")] == [2**62, 2**62, 1]
    long = "9" * 5000, "0" * 5000 + "2", "1e" + "0" * 5000 + "3", "1" + "0" * 5000 + "e-5000", "-" + "9" * 50
    assert [quantity.units("cpu", text) for text in long] == [2**62, 2000, 10**6, 1000, -(2**62)]


def test_units_round_up_as_the_api_server_does():
    assert (quantity.units("cpu", "0.0001"), quantity.units("memory", "100000000500m")) == (1, 100_000_001)


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**62))
def test_spelling_keeps_the_value(resource, amount):
    assert quantity.units(resource, quantity.spell(resource, amount)) == amount


@pytest.mark.parametrize(
    ("text", "seconds"), [("20ms", 0.02), ("1h30m", 5400), ("1.5s", 1.5), ("0", 0), ("2d", 172800)]
)
def test_duration(text, seconds):
    assert duration.seconds(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "5", "s", "-1s", "1 s", "1x", "1s2"])
def test_not_a_duration(text):
    with pytest.raises(ValueError, match="is not a duration"):
        duration.seconds(text)


def test_a_bounded_duration_names_its_place():
    assert duration.read_duration("--wait", "1h", "0", "1h") == 3600
    for text, cause in ("61m", "61m is not between 0 and 1h"), ("soon", "'soon' is not a duration"):
        with pytest.raises(InputError, match=f"--wait: {cause}"):
            duration.read_duration("--wait", text, "0", "1h")


@given(st.floats(0, 1e9) | st.floats(0, 1e-3))
def test_a_spelled_duration_reads_back(seconds):
    assert duration.seconds(duration.spell(seconds)) == pytest.approx(seconds, rel=0.006, abs=1e-6)


SELECTIONS = {
    "empty matches all": (LabelSelector(), True),
    "labels": (LabelSelector({"app": "web", "tier": "back"}), False),
    "in": (LabelSelector({}, (Requirement("app", "In", ("web", "db")),)), True),
    "not in, key absent": (LabelSelector({}, (Requirement("zone", "NotIn", ("a",)),)), True),
    "exists": (LabelSelector({}, (Requirement("zone", "Exists"),)), False),
    "both parts must hold": (LabelSelector({"app": "web"}, (Requirement("tier", "DoesNotExist"),)), False),
}


@pytest.mark.parametrize(("selector", "matches"), SELECTIONS.values(), ids=list(SELECTIONS))
def test_selector(selector, matches):
    assert selector.matches({"app": "web", "tier": "front"}) is matches


def test_long_names_are_shortened_and_stay_distinct():
    first, second = (shorten("a" * 51 + "." + "b" * 300 + end, 63) for end in "xy")
    assert first != second
    assert len(first) <= 63
    assert ".-" not in first
    assert shorten("pod-web", 63) == "pod-web"


STATES = {
    "spec and status agree": (pod(), ResizeState.DONE),
    "the kubelet has not answered": (pod(in_force=300), ResizeState.IN_FLIGHT),
    "the status is early": (pod(resize="Applying"), ResizeState.IN_FLIGHT),
    "deferred": (pod(in_force=300, resize="Deferred"), ResizeState.DEFERRED),
    "infeasible": (pod(in_force=300, resize="Infeasible"), ResizeState.INFEASIBLE),
    "blocked": (pod(in_force=300, resize="Error"), ResizeState.FAILED),
    "a verdict on an earlier request": (
        pod(in_force=300, resize="Deferred", metadata={"generation": 3}),
        ResizeState.IN_FLIGHT,
    ),
    "respelled": (
        pod("web", container(cpu=1000) | {"resources": {"requests": {"cpu": 1}, "limits": {}}}),
        ResizeState.DONE,
    ),
}


@pytest.mark.parametrize(("subject", "state"), STATES.values(), ids=list(STATES))
def test_resize_state(subject, state):
    assert subject.resize_state(subject.container("api")) is state


def test_a_condition_keeps_its_time_until_its_status_changes():
    later = NOW.replace(hour=1)
    before = stamped([condition("A", True, "Old"), condition("B", True, "Old")], (), 1, NOW)
    same, changed = stamped([condition("A", True, "New"), condition("B", False, "New")], before, 2, later)
    assert (same.last_transition_time, changed.last_transition_time, same.observed_generation) == (NOW, later, 2)


def test_yaml_quotes_what_kubectl_would_misread():
    text = to_yaml([["y", "1e3", "08", "0o7", "plain"]])
    assert text == '- "y"\n- "1e3"\n- "08"\n- "0o7"\n- plain\n'
    assert yaml.safe_load(text)[0] == "y"
