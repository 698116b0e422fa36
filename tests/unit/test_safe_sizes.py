"""The faults that real software showed, on a model of it with a virtual clock."""

import pytest

from tests.unit.modelled_pod import JVM, PREFORK, ModelledPod, by_latency, by_utilisation
from trimtab.sizing.floors import default_floor, floor_at, raised, room_for_bursts
from trimtab.sizing.policy import Bounds

each_target = pytest.mark.parametrize("policy", [by_latency, by_utilisation])
each_seed = pytest.mark.parametrize("seed", range(3))
NO_FLOOR = {"cpu": Bounds(least=5)}


def unharmed(seconds):
    return not sum(each.failed for each in seconds) and seconds[0].restarts == seconds[-1].restarts


def most(seconds):
    return max(each.cpu.request for each in seconds)


@pytest.mark.parametrize(("template", "floor"), [(4000, 1000), (400, 100), (200, 100), (60, 60), (0, 0)])
def test_the_default_floor(template, floor):
    assert default_floor(template) == floor


@pytest.mark.parametrize(
    ("use", "template", "sees_throttling", "limit"),
    [
        (0.1, 0, True, 190),
        (0.5, 0, True, 700),
        (0.1, 0, False, 227),
        (0.5, 0, False, 783),
        (0.1, 4000, True, 350),
        (0.5, 4000, True, 750),
        (0.1, 500, True, 225),
        (3, 4000, False, 1000),
    ],
)
def test_room_for_bursts(use, template, sees_throttling, limit):
    assert room_for_bursts(use, template, sees_throttling=sees_throttling) == limit


def test_a_floor_fades_by_the_hour_and_may_follow_the_load():
    assert [floor_at(raised(None, 1000, 0), hours * 3600, 0) for hours in (0, 0.9, 1, 7)] == [1000, 1000, 900, 478]
    assert [floor_at(raised(None, 1000, 0, use=0.8), 0, use) for use in (0.2, 0.8, 2)] == [250, 1000, 1000]


@each_target
@each_seed
def test_an_idle_jvm_is_shrunk_and_still_wakes_unharmed(policy, seed):
    pod = ModelledPod(policy(), JVM, 300, seed=seed)
    idle = pod.run(600, 0)
    assert (idle[-1].cpu.request, idle[-1].binding) == (100, "Floor")
    assert unharmed(idle[60:] + pod.run(180, 5, cost=0.01))


@each_target
@each_seed
@pytest.mark.parametrize("sees_throttling", [True, False])
@pytest.mark.parametrize(("template", "rate"), [(200, 3), (400, 4), (1000, 10)])
def test_a_fivefold_step_loses_no_request(policy, seed, sees_throttling, template, rate):
    pod = ModelledPod(policy(), PREFORK, template, seed=seed, sees_throttling=sees_throttling)
    assert pod.run(450, rate)[-1].cpu.request <= template / 2
    assert unharmed(pod.run(180, 5 * rate))


@each_target
@each_seed
@pytest.mark.parametrize("limit", [None, 0, 4000], ids=["Guaranteed", "unlimited", "Burstable"])
@pytest.mark.parametrize(("rate", "cost"), [(15, 0.001), (15, 0.005), (80, 0.02)])
def test_after_a_quiet_minute_it_asks_for_at_most_twice_as_much(policy, seed, limit, rate, cost):
    pod = ModelledPod(policy(), PREFORK._replace(workers=64), max(round(2000 * rate * cost), 400), limit, seed=seed)
    before = pod.run(420, rate, cost)[-1].cpu.request
    after = pod.run(75, 0, cost) + pod.run(240, rate, cost)
    assert most(after) <= 2 * before
    assert unharmed(after)


@each_target
@each_seed
@pytest.mark.parametrize("limit", [None, 0, 800], ids=["Guaranteed", "unlimited", "Burstable"])
def test_a_template_of_four_times_the_peak_ends_at_half_or_less(policy, seed, limit):
    seconds = ModelledPod(policy(), PREFORK, 400, limit, seed=seed).run(600, 16)
    assert seconds[-1].cpu.request <= 200
    assert min(each.cpu.limit for each in seconds) >= (100 if limit is None else limit)


@each_target
@each_seed
@pytest.mark.parametrize("sees_throttling", [True, False])
def test_half_a_core_of_work_settles_under_1_8_times_that_in_five_minutes(policy, seed, sees_throttling):
    pod = ModelledPod(policy(), PREFORK._replace(workers=64), 2000, seed=seed, sees_throttling=sees_throttling)
    assert pod.run(300, 50, cost=0.01)[-1].cpu.request < 900


@each_target
def test_a_restart_gets_the_template_and_a_crash_with_cpu_to_spare_sets_no_floor(policy):
    pod = ModelledPod(policy(), JVM, 500)
    small = pod.run(420, 2)[-1].cpu.request
    pod.kill()
    starting = pod.run(10, 2)[-1]
    assert (starting.cpu.request, starting.binding) == (500, "Unhealthy")
    assert pod.run(600, 2)[-1].cpu.request == pytest.approx(small, rel=0.1)
    assert (pod.harms, pod.container.restarts) == ([], 1)


@each_seed
def test_with_no_floor_the_safety_net_brings_a_jvm_back_within_a_minute_and_remembers(seed):
    pod = ModelledPod(by_utilisation(**NO_FLOOR), JVM, 300, seed=seed)
    while pod.cpu.request >= 50:
        assert pod.run(5, 0)[-1].time < 900
    woken = pod.run(180, 5, cost=0.02)
    assert unharmed(woken[60:])
    idle = pod.run(900, 0)[-1]
    assert (idle.cpu.request, idle.binding, len(pod.harms)) == (100, "RolledBack", 1)


@pytest.mark.parametrize(("rate", "wait"), [(150, 0), (50, 0.5)], ids=["more load", "a slow dependency"])
def test_a_miss_with_another_cause_sets_no_floor(rate, wait):
    pod = ModelledPod(by_latency(), PREFORK._replace(workers=1000), 4000)
    while pod.cpu.request > 1800:
        pod.run(5, 50, cost=0.02)
    pod.run(20, 50, cost=0.02)
    assert max(each.response_time for each in pod.run(120, rate, cost=0.02, wait=wait)) > 0.2
    assert pod.harms == []
