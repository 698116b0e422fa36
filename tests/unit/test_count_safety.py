"""The count's safeguards, against pools of workers. By default: 4 pods of 2 workers, 18 requests/s of 0.25 s."""

import msgspec
import pytest

from tests.builders import NOW
from tests.unit.worker_pool import Pool
from trimtab.capacity.count import CountState, Rule, Safeguards, Terms, plan_unmeasured_count
from trimtab.capacity.count_rollback import Floor, ScaleIn, Symptom, floor_after
from trimtab.capacity.traffic import Health, PodTraffic, traffic_of
from trimtab.messages.samples import Sample, Usage

HOUR = 3600


@pytest.fixture(params=range(5))
def seed(request):
    return request.param


def test_a_pool_keeps_the_workers_that_it_needs(seed):
    pool = Pool(seed)
    assert (set(pool.run(HOUR)), pool.failed, pool.counts[-1].rule) == ({4}, 0, Rule.CONCURRENCY)


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_a_pool_with_far_too_many_pods_loses_some_and_no_request(seed, workers):
    pool = Pool(seed, replicas=40, workers=workers)
    assert 18 <= min(pool.run(HOUR // 2)) <= 28
    assert (pool.failed, pool.rollbacks) == (0, [])


def test_a_quiet_spell_does_not_take_the_workers_away(seed):
    pool = Pool(seed)
    pool.run(300)
    pool.rate = 0
    assert set(pool.run(HOUR)) == {4}


def test_pods_that_have_had_no_traffic_yet_stay():
    assert set(Pool(0, rate=0).run(HOUR)) == {4}


def test_an_event_loop_with_hundreds_in_flight_gets_no_pod_for_them_and_follows_its_load_down(seed):
    pool = Pool(seed, replicas=8, workers=10_000, rate=100, hold=8, target=9)
    assert set(pool.run(400)) == {8}
    pool.state = pool.state._replace(safeguards=msgspec.structs.replace(pool.state.safeguards, owner_replicas=2))
    pool.rate = 25
    assert (pool.run(1200)[-1], pool.rollbacks) == (3, [])


def test_without_samples_the_owners_count_stays(seed):
    pool = Pool(seed, sees="nothing")
    assert (set(pool.run(HOUR // 2)), pool.failed, pool.counts[-1].rule) == ({4}, 0, Rule.CONCURRENCY_UNKNOWN)


def test_without_samples_a_minimum_lets_pods_go_one_by_one_and_failing_probes_bring_them_back(seed):
    pool = Pool(seed, replicas=5, rate=22, hold=0.28, sees="nothing", least=1)
    pool.run_until(4, within=330)
    pool.run_until(3, within=600)
    pool.run_until(4, within=240)
    assert min(pool.run(HOUR)) == 4
    assert [floor.symptom for floor in pool.rollbacks] == [Symptom.PODS_HURT]


def test_without_samples_pods_that_fail_long_after_a_scale_in_bring_the_owners_count_back(seed):
    pool = Pool(seed, rate=2, sees="nothing", least=2)
    assert pool.run(1200)[-1] == 2
    pool.rate = 20
    pool.run_until(4, within=60)
    assert pool.rollbacks == []


def test_the_net_alone_brings_a_pool_back_within_a_minute_and_keeps_it(seed):
    pool = Pool(seed, sees="cpu")
    pool.run_until(2, within=330)
    pool.run_until(4, within=30)
    pool.run(30)
    assert pool.urgency < 1
    assert (set(pool.run(2 * HOUR)), pool.counts[-1].rule) == ({4}, Rule.ROLLED_BACK)
    assert [(floor.replicas, floor.harmful) for floor in pool.rollbacks] == [(4, 2)]

    stored = msgspec.json.encode(pool.state.safeguards)
    assert msgspec.json.decode(stored, type=Safeguards) == pool.state.safeguards


def test_a_scale_in_is_undone_when_no_pod_is_measured_any_more():
    state = CountState(Safeguards(4, watched=ScaleIn(1000.5, 4, 2, 0.1, None)))
    assert plan_unmeasured_count(state, 2, Health(0, 900), Terms(30), 1030)[0] is None
    count, _ = plan_unmeasured_count(state, 2, Health(2, 1030), Terms(30), 1030)
    assert (count.replicas, count.rule, count.rolled_back.symptom) == (4, Rule.ROLLED_BACK, Symptom.PODS_HURT)


def test_usage_that_collapses_after_a_scale_in_undoes_it(seed):
    pool = Pool(seed, workers=8, sees="nothing", least=1)
    pool.run_until(3, within=330)
    pool.rate = 1
    pool.run_until(4, within=15)
    assert [floor.symptom for floor in pool.rollbacks] == [Symptom.USAGE_COLLAPSED]


@pytest.mark.parametrize("change", [{"rate": 24}, {"hold": 0.9}], ids=["more load", "a slow dependency"])
def test_a_miss_with_another_cause_sets_no_floor(seed, change):
    pool = Pool(seed, rate=6, workers=2 if "rate" in change else 50, sees="cpu")
    pool.run_until(2, within=330)
    vars(pool).update(change)
    pool.run_until(4, within=30)
    pool.run(200)
    pool.rate, pool.hold = 6, 0.25
    assert (pool.run(600)[-1], pool.rollbacks) == (2, [])


def test_more_load_long_after_a_scale_in_brings_the_pods_back(seed):
    pool = Pool(seed, replicas=8, rate=2)
    assert pool.run(1500)[-1] <= 4
    pool.rate = 30
    pool.run_until(8, within=15)
    assert pool.rollbacks == []


def test_a_floor_fades_over_hours_and_lasts_longer_when_the_harm_is_repeated():
    scale_in = ScaleIn(0, 4, 2, 0.1, None)
    first = floor_after(None, scale_in, Symptom.MISS, 0)
    assert [first.at(hours * HOUR) for hours in (0, 7, 8, 11, 12, 99)] == [4, 4, 3, 1, 0, 0]
    assert floor_after(first, scale_in, Symptom.MISS, 9 * HOUR) == Floor(4, 2, Symptom.MISS, 9 * HOUR, 24 * HOUR)


@pytest.mark.parametrize(("before", "after"), [(18, 18), (6, 18), (6, 45)], ids=["from the start", "a rise", "a leap"])
def test_a_saturated_pool_gets_more_pods_and_keeps_them(seed, before, after):
    pool = Pool(seed, replicas=2, rate=before)
    pool.run(120)
    pool.rate = after
    pool.run(600)
    failed, counts = pool.failed, pool.run(HOUR // 2)
    assert after / 8 < min(counts) <= max(counts) <= after / 2
    assert pool.failed == failed


def test_pods_that_do_not_help_against_a_slow_dependency_are_taken_back_and_not_tried_again(seed):
    pool = Pool(seed, workers=100)
    pool.run(120)
    pool.hold = 2
    assert (max(pool.run(200)), pool.replicas) == (6, 4)
    assert set(pool.run(HOUR // 2)) == {4}


def test_a_dependency_that_recovers_during_a_trial_earns_no_pods(seed):
    pool = Pool(seed, workers=100)
    pool.run(300)
    pool.hold = 2
    pool.run_until(6, within=30)
    pool.run(30)
    pool.hold = 0.25
    assert pool.run(120)[-1] == 4


def test_a_count_that_is_not_in_force_tries_nothing():
    assert set(Pool(0, replicas=2, in_force=False).run(300)) == {2}


CPU_BOUND = {
    "a request that mostly waits": (0.25, 0.003, Usage(NOW, 15, 0.015), 0.5, False),
    "the same in a pod with hardly any CPU": (0.3, 0.003, Usage(NOW, 15, 0.015), 0.02, False),
    "a queue for CPU": (0.1, 0.02, Usage(NOW, 15, 2.8), 3.2, True),
    "a pod at its limit": (5, 0.02, Usage(NOW, 15, 0.5), 0.5, True),
    "a small pod that may be throttled": (0.1, 0.03, Usage(NOW, 15, 0.15), 0.3, True),
    "one that is known not to be": (0.1, 0.03, Usage(NOW, 15, 0.15, throttled=0), 0.3, False),
    "no usage to go by": (0.02, 0.02, None, 1, False),
}


@pytest.mark.parametrize(("time", "cost", "usage", "cores", "expected"), CPU_BOUND.values(), ids=list(CPU_BOUND))
def test_whether_cpu_explains_the_response_time(time, cost, usage, cores, expected):
    assert traffic_of([PodTraffic(Sample(NOW, 5, time, 5), usage, cores, cost, 0.5)], 1).cpu_bound is expected
