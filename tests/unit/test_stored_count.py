"""What guards a count against scaling in outlives the horizontal service."""

import math

import msgspec
import pytest

from tests.unit.worker_pool import Pool
from trimtab.api.workload_size import LearnedCount, Takeover
from trimtab.capacity.count import CountState, Rule, Supply, Terms, plan_count
from trimtab.capacity.count_rollback import Symptom
from trimtab.capacity.outlook import Outlook
from trimtab.sizing.checkpoint import News
from trimtab.sizing.constants import CHECKPOINT_SECONDS
from trimtab_horizontal.agreement.checkpoint import learned_in, news_in, restored

HOUR = 3600


class StoredPool(Pool):
    stored, written_at, writes = LearnedCount(), 0, 0

    def crash(self):
        self.state = restored(CountState(), self.stored)

    def _step(self):
        super()._step()
        learned = learned_in(self.state, Takeover("web", "uid", self.state.safeguards.owner_replicas))
        news = news_in(learned, self.stored)
        if news is News.URGENT or (news is News.SLOW and self.now - self.written_at >= CHECKPOINT_SECONDS):
            self.stored = msgspec.json.decode(msgspec.json.encode(learned), type=LearnedCount)
            self.written_at, self.writes = self.now, self.writes + 1


@pytest.fixture(params=range(3))
def seed(request):
    return request.param


def test_a_floor_outlives_a_crash_in_the_period_that_set_it(seed):
    pool = StoredPool(seed, sees="cpu")
    while not pool.rollbacks and pool.now < HOUR:
        pool.run(5)
    pool.crash()
    assert (set(pool.run(HOUR // 2)), pool.counts[-1].rule, len(pool.rollbacks)) == ({4}, Rule.ROLLED_BACK, 1)


def test_a_scale_in_is_still_watched_and_judged_after_a_crash_at_each_turn(seed):
    pool = StoredPool(seed, sees="cpu")
    pool.run_until(2, within=330)
    pool.crash()
    pool.run_until(4, within=30)
    pool.crash()
    pool.run(120)
    assert [(floor.replicas, floor.harmful, floor.symptom) for floor in pool.rollbacks] == [(4, 2, Symptom.MISS)]


def test_the_owners_count_comes_back_after_a_crash(seed):
    pool = StoredPool(seed, rate=2, sees="nothing", least=2)
    assert pool.run(1200)[-1] == 2
    pool.crash()
    pool.rate = 20
    pool.run_until(4, within=60)


def test_a_crash_in_a_quiet_spell_does_not_take_the_workers_away(seed):
    pool = StoredPool(seed)
    pool.run(300)
    pool.rate = 2
    pool.run(60)
    pool.crash()
    assert set(pool.run(HOUR // 2)) == {4}


def test_a_trial_is_taken_back_after_a_crash_and_not_repeated_after_another(seed):
    pool = StoredPool(seed, workers=100)
    pool.run(120)
    pool.hold = 2
    pool.run_until(6, within=30)
    pool.run(30)
    pool.crash()
    assert (max(pool.run(200)), pool.replicas) == (6, 4)
    pool.crash()
    assert set(pool.run(900)) == {4}


@pytest.mark.parametrize(("revision", "credited"), [("", True), ("newer", False)])
def test_what_pods_have_carried_is_not_credited_to_a_revision_that_came_while_we_were_away(revision, credited):
    pool = StoredPool(0, workers=8)
    pool.run(600)
    pool.crash()
    supply = Supply(4, 4, 0.05, 4, 4, 0.01, revision=revision)
    known = plan_count(pool.state, supply, Outlook(), Terms(30), pool.now, 5)[1].safeguards.concurrency
    assert (known.carried_rate > 0, known.peak > 4) == (credited, True)


def test_with_no_patience_the_count_rises_and_never_falls():
    """As it is planned while the safeguards are not loaded, or cannot be stored."""
    pool = Pool(0, replicas=2, workers=100, patience=math.inf)
    pool.run(120)
    pool.hold = 2
    counts = pool.run(300)
    pool.rate, pool.hold = 1, 0.01
    counts += pool.run(900)
    assert (counts == sorted(counts), counts[-1] > 2) == (True, True)


@pytest.mark.parametrize("sees", ["requests", "nothing"])
def test_a_steady_state_writes_nothing_and_neither_does_a_restart(sees):
    pool = StoredPool(0, workers=4, sees=sees)
    pool.run(HOUR // 2)
    writes = pool.writes
    pool.run(HOUR)
    pool.crash()
    pool.run(HOUR // 2)
    assert (pool.writes, writes <= 6) == (writes, True)
