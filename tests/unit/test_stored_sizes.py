"""What guards a size against shrinking outlives the services, NATS and the pods."""

import json
import random
from datetime import timedelta

import msgspec
import pytest
import yaml

from tests.builders import MI, NOW
from tests.docs import example
from tests.unit.stored_workload import StoredWorkload
from trimtab.api.size import Amount, Size
from trimtab.api.workload_size import Failover, FirstSize, Floor, HourlyPeak, Learned, Rollback, WorkloadSize
from trimtab.sizing.checkpoint import join
from trimtab_recommender import workloads

TEN_MINUTES = 600


@pytest.fixture
def make(monkeypatch):
    def made(**options):
        workload = StoredWorkload(**options)
        monkeypatch.setattr(workloads, "time", workload)
        return workload

    return made


def cpu_of(entries):
    return [entry.capped.cpu.request for entry in entries]


def kill(workload, **load):
    """The cache takes a minute to fill."""
    workload.restart_services()
    wipe(workload, **load)


def wipe(workload, **load):
    workload.empty_cache()
    workload.run(12, **load)
    workload.refill_cache()


def rollout(workload, **_):
    workload.roll_out()


def all_three(workload, **load):
    workload.restart_services()
    workload.roll_out()
    wipe(workload, **load)


UPSETS = (kill, wipe, rollout, all_three)


def a_kept_peak(make):
    workload = make(keepPeakPercent=100)
    workload.run(20, 100)
    return workload, 2000, "RecentPeak"


def a_failover(make):
    workload = make()
    workload.run(620, 100)
    workload.run(3, 2)
    return workload, 2000, "SuddenDrop"


def a_harmful_size(make):
    workload = make(cpu=2000)
    assert cpu_of(workload.run(60, 2))[-1] == 500
    workload.run(1, 2, fails_probe=True, throttled=0.1)
    return workload, 750, "RolledBack"


HOLDS = (a_kept_peak, a_failover, a_harmful_size)


@pytest.mark.parametrize("upset", UPSETS)
@pytest.mark.parametrize("hold", HOLDS)
def test_a_hold_outlives(make, hold, upset):
    workload, least, reason = hold(make)
    upset(workload, rate=2)
    entries = workload.run(80, 2)
    assert min(cpu_of(entries)) >= least
    assert entries[-1].binding == reason


@pytest.mark.parametrize("hold", HOLDS)
def test_a_hold_goes_with_its_workload_size_and_is_not_written_back(make, hold):
    workload, least, _ = hold(make)
    workload.restart_services()  # or the law would take the same drop for a new failover
    workload.run(20, 2)
    workload.delete_workload_size()
    assert cpu_of(workload.run(80, 2))[-1] < least
    assert (workload.learned.failover, workload.learned.failed) == (None, None)


def leak(workload, steps):
    """It fills whatever it is given. Returns the most that it has been given."""
    for _ in range(steps):
        given = workload.entries[-1].capped.memory.limit if workload.entries else 128 * MI
        workload.run(1, 2, working_set=given)
    return max(entry.capped.memory.limit for entry in workload.entries)


def an_update_in_place_after_a_kill(workload, **load):
    kill(workload, **load)
    workload.run(1, **load)
    workload.update_in_place()


def an_update_in_place_during_a_kill(workload, **load):
    workload.update_in_place()
    kill(workload, **load)


def a_deletion(workload, **load):
    workload.delete_workload_size()
    workload.run(3, **load)
    kill(workload, **load)


@pytest.mark.parametrize(
    "upset", [*UPSETS, an_update_in_place_after_a_kill, an_update_in_place_during_a_kill, a_deletion]
)
def test_the_memory_cap_of_a_pod_with_no_readable_template_outlives(make, upset):
    workload = make(has_template=False)
    for _ in range(3):
        assert leak(workload, 12) == 512 * MI
        upset(workload, rate=2, working_set=512 * MI)
    assert leak(workload, 12) == 512 * MI


def test_memory_shrinks_for_a_workload_that_deploys_every_day(make):
    workload = make(memory="1Gi", memoryPolicy="GrowAndShrink")

    def live(hours, working_set):
        entries = workload.run(6 * hours, 2, every=TEN_MINUTES, working_set=working_set * MI)
        return {entry.capped.memory.request // MI for entry in entries}

    assert live(2, 300) | live(20, 100) == {1024}
    for _ in range(3):
        all_three(workload, rate=2)
        given = live(2, 100) | live(2, 300) | live(20, 100)
    assert given == {360}


@pytest.mark.parametrize("seed", range(8))
def test_nothing_shrinks_until_the_stored_state_has_loaded(make, seed):
    chance, workload = random.Random(seed), make(cpu=4000, memory="1Gi", memoryPolicy="GrowAndShrink")
    workload.empty_cache()
    for _ in range(12):
        rate, latency = chance.choice([0, 2, 20, 50, 100]), chance.choice([0.03, 0.03, 0.5, 2])
        workload.run(chance.randint(1, 20), rate, latency=latency, working_set=100 * MI)
    workload.run(30, 2, every=3600, working_set=100 * MI)
    assert [entry for entry in workload.entries if entry.applied.exceeds(entry.capped)] == []
    assert workload.rollups == []

    workload.refill_cache()
    last = workload.run(30, 2, working_set=100 * MI)[-1]
    assert (last.capped.cpu.request < 4000, last.capped.memory.request) == (True, 120 * MI)


def test_a_pod_grows_before_the_stored_state_has_loaded(make):
    workload = make()
    workload.empty_cache()
    last = workload.run(20, 100, working_set=125 * MI)[-1]
    assert (last.capped.cpu.request > 2000, last.capped.memory.request) == (True, 150 * MI)


def test_a_steady_state_sends_one_rollup_an_hour_and_a_restart_none(make):
    workload, chance = make(keepPeakPercent=100, memoryPolicy="GrowAndShrink"), random.Random(0)

    def rollups_in(minutes):
        before = len(workload.rollups)
        for _ in range(2 * minutes):
            workload.run(1, chance.uniform(29.5, 30.5), every=30, working_set=chance.randint(98 * MI, 102 * MI))
        return workload.rollups[before:]

    rollups_in(30)
    assert [rollup.is_urgent for rollup in rollups_in(180)] == [False] * 3
    workload.restart_services()
    assert rollups_in(20) == []


def test_a_workload_size_stays_small(make):
    workload = make(has_template=False)
    for _ in range(30):
        workload.roll_out()
        workload.run(8, 20, every=3600, working_set=100 * MI)
    learned = workload.learned
    assert (len(learned.cpu_peaks), len(learned.memory_peaks), len(learned.first_sizes)) == (25, 25, 10)
    assert len(workload.stored) < 5000


def any_learned(chance):
    """From few values, so that ties are common."""

    def time():
        return NOW + timedelta(minutes=chance.choice([0, 0, 50, 100]))

    def amount():
        return chance.choice([95, 100, 100, 105])

    def size():
        return Size(Amount(amount(), amount()), Amount(amount(), amount()))

    def peaks():
        return tuple(HourlyPeak(NOW + timedelta(hours=hour), amount()) for hour in chance.sample(range(40), 5))

    fields = {
        "cpu_peaks": peaks(),
        "memory_peaks": peaks(),
        "first_sizes": tuple(FirstSize(revision, size(), time()) for revision in chance.sample("abcde", 2)),
        "failover": Failover(time(), amount(), amount()),
        "failed": Floor(amount(), time()),
        "slowed": Floor(amount(), time(), amount()),
        "oom_killed_at": time(),
        "rollback": Rollback(chance.choice(["Restart", "Stall"]), time(), size()),
    }
    return join(Learned(), Learned(**{name: value for name, value in fields.items() if chance.random() < 0.8}))


def test_neither_the_order_of_rollups_nor_a_repeat_matters():
    chance = random.Random(0)
    for _ in range(300):
        first, second, third = (any_learned(chance) for _ in range(3))
        both = join(first, second)
        assert both == join(second, first)
        assert join(both, third) == join(first, join(second, third))
        assert (join(first, first), join(both, second)) == (first, both)


def test_the_manuals_example_has_only_real_fields():
    manifest = yaml.safe_load(example("docs/workload-size.md", "yaml"))
    assert json.loads(msgspec.json.encode(msgspec.convert(manifest, WorkloadSize).status)) == manifest["status"]
