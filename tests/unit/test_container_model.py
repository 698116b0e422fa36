"""The sandbox's model of a container, on a virtual clock."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_workload.container import ContainerModel, ProbeFailure, Software
from trimtab_workload.cpu import Claim, cores_available, throttled_share
from trimtab_workload.model import Load, PodModel
from trimtab_workload.probes import Probe, ProbeKind

TICK, MI = 0.25, 2**20
IDLE = Load(0, 0.02)
STARTUP, LIVENESS, READINESS = ProbeKind
DEFAULT_PROBES = {STARTUP: Probe(failure_threshold=12), LIVENESS: Probe(), READINESS: Probe()}
JVM = Software(startup_cpu=6, cpu_per_probe=0.02)


class Run:
    def __init__(self, software, probes=DEFAULT_PROBES, **options):
        self.software, self.model, self.now = software, ContainerModel(0, probes, **options), 0
        self.failures, self.exits, self.outcomes = [], [], []

    def live(self, seconds, cores=1, load=IDLE, memory_limit=math.inf):
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            outcome, failures = self.model.step(self.now, TICK, self.software, load, cores, memory_limit)
            self.outcomes.append(outcome)
            self.failures += failures
            if self.model.last_exit not in (None, *self.exits):
                self.exits.append(self.model.last_exit)
        return self.model


@pytest.mark.parametrize(("cores", "seconds"), [(0.25, 24), (1, 6), (4, 6)])
def test_start_up_takes_its_cpu_on_one_thread_and_refuses_requests_meanwhile(cores, seconds):
    run = Run(JVM, probes={})
    assert not run.live(seconds - TICK, cores, Load(1, 0.02)).process.listening
    assert run.live(TICK, cores, Load(1, 0.02)).process.listening
    assert sum(outcome.dropped for outcome in run.outcomes) == seconds


def test_a_startup_probe_holds_back_the_others():
    run = Run(JVM)
    assert not run.live(55, cores=0.1).started
    assert run.live(10, cores=0.1).ready
    assert (set(run.failures), run.model.restarts) == ({ProbeFailure(STARTUP, refused=True, fatal=False)}, 0)


def test_a_starved_container_is_killed_and_starts_again_only_with_its_cpu_back():
    run = Run(JVM)
    assert run.live(60, cores=0.3).ready
    assert not run.live(600, cores=0.01).ready
    kills = [(failure.kind, failure.refused) for failure in run.failures if failure.fatal]
    assert kills[:2] == [(LIVENESS, False), (STARTUP, True)]
    assert run.live(300, cores=0.3).ready


def test_the_back_off_doubles_up_to_five_minutes_and_is_forgotten_after_a_long_run():
    run = Run(Software(memory=200 * MI), probes={})
    run.live(1000, memory_limit=100 * MI)
    waits = [later.started_at - earlier.finished_at for earlier, later in zip(run.exits, run.exits[1:], strict=False)]
    assert waits == [TICK, 10, 20, 40, 80, 160, 300, 300]
    run.live(1000)
    assert run.live(TICK, memory_limit=100 * MI).back_off == 0


def test_a_container_that_may_not_restart_stays_down():
    model = Run(Software(memory=2), restartable=False).live(60, memory_limit=1)
    assert (model.process, model.restarts) == (None, 0)


@pytest.mark.parametrize(
    ("software", "killed_at"),
    [
        (Software(memory=129 * MI), TICK),
        (Software(memory=64 * MI, leak=MI), 64 + TICK),
        (Software(memory=64 * MI, startup_memory=256 * MI, startup_cpu=10), 5 + TICK),
        (Software(memory=64 * MI, startup_memory=256 * MI), TICK),
    ],
    ids=["working set", "leak", "during start-up", "a start-up that takes no time"],
)
def test_memory_over_the_limit_is_an_oom_kill(software, killed_at):
    run = Run(software)
    run.live(100, memory_limit=128 * MI)
    assert run.exits[0] == ("OOMKilled", 137, 0, killed_at)


def test_the_start_up_peak_is_given_back():
    model = Run(Software(memory=64 * MI, startup_memory=256 * MI, startup_cpu=1)).live(2, memory_limit=256 * MI)
    assert (model.process.memory, model.restarts) == (64 * MI, 0)


def test_taken_workers_fail_probes_while_the_cpu_is_idle():
    pool, enough, too_many = Software(workers=2), Load(4.5, 0.004, 0.25), Load(9, 0.004, 0.25)
    run = Run(pool)
    assert run.live(60, load=enough).ready
    assert not run.failures
    run.live(60, load=too_many)
    assert ProbeFailure(LIVENESS, refused=False, fatal=True) in run.failures
    assert max(outcome.cpu_seconds for outcome in run.outcomes) / TICK < 0.04
    assert Run(pool, {LIVENESS: Probe(connects_only=True)}).live(300, load=too_many).restarts == 0
    assert Run(Software()).live(300, load=too_many).restarts == 0


def test_idle_work_is_used_beside_that_of_requests():
    run = Run(Software(idle_cpu=0.01))
    run.live(1, load=Load(10, 0.02))
    assert run.outcomes[-1].cpu_seconds / TICK == pytest.approx(0.21)


def test_a_slow_dependency_alone_fails_no_probe():
    assert Run(Software()).live(120, load=Load(10, 0.01, 5)).restarts == 0


def test_readiness_follows_its_thresholds_and_kills_nothing():
    run = Run(JVM._replace(startup_cpu=0), {READINESS: Probe(period=1, success_threshold=2)})
    assert [run.live(1).ready for _ in range(2)] == [False, True]
    assert [run.live(1, cores=0.01).ready for _ in range(4)] == [True, True, False, False]
    assert [run.live(1).ready for _ in range(2)] == [False, True]
    assert run.model.restarts == 0


@given(st.lists(st.tuples(st.floats(0, 200), st.floats(0.01, 2)), max_size=8), st.integers(1, 8))
def test_every_request_is_finished_failed_or_in_flight(stretches, workers):
    run = Run(Software(startup_cpu=1, workers=workers), {LIVENESS: Probe(period=2)})
    run.live(TICK)
    for rate, cores in stretches:
        run.live(10, cores, Load(rate, 0.02, 0.1))
    left = sum(outcome.arrived - outcome.finished - outcome.dropped for outcome in run.outcomes)
    assert left == pytest.approx(run.outcomes[-1].in_flight, abs=1e-6)


def test_a_pool_serves_no_more_than_its_workers_can():
    pod = PodModel()
    outcomes = [pod.step(Load(100, 0.01, 0.24), 2, TICK, workers=4) for _ in range(80)]
    assert outcomes[-1].finished / TICK == pytest.approx(16)


SHARES = {
    "a limit holds on an empty node": ([Claim(0.1, 0.5, 3)], [0.5]),
    "with no limit, what the node has free": ([Claim(0.1, math.inf, 0.2), Claim(1, 1, 1)], [3, 1]),
    "a full node goes by request": ([Claim(0.3, math.inf, 9), Claim(0.1, math.inf, 9)], [3, 1]),
    "an unused share goes to others": ([Claim(3, 3, 1), Claim(0.2, 8, 9), Claim(0.1, 8, 9)], [3, 2, 1]),
    "a request is kept beside a greedy pod": ([Claim(3.5, 3.5, 9), Claim(0, math.inf, 9)], [3.5, 0.5]),
}


@pytest.mark.parametrize(("claims", "cores"), SHARES.values(), ids=list(SHARES))
def test_a_node_of_four_cores_is_shared(claims, cores):
    assert cores_available(4, claims) == pytest.approx(cores)


@given(st.lists(st.tuples(st.floats(0, 0.5), st.floats(0.5, 8), st.floats(0, 8)), max_size=8))
def test_a_node_gives_each_its_request_and_no_more_than_it_has(rows):
    claims = [Claim(*row) for row in rows]
    shares = list(zip(claims, cores_available(4, claims), strict=True))
    assert all(claim.request <= cores <= claim.quota for claim, cores in shares)
    used = sum(min(claim.wanted, cores) for claim, cores in shares)
    assert used == pytest.approx(min(4, sum(claim.wanted for claim in claims)), abs=0.02)


@pytest.mark.parametrize(("quota", "measured"), [(math.inf, 0), (0.4, 0.025), (0.3, 0.13), (0.25, 0.24), (0.21, 0.48)])
def test_throttling_is_near_that_of_a_threaded_server_in_a_real_cgroup(quota, measured):
    assert throttled_share(0.16, quota, cpu_per_request=0.008) == pytest.approx(measured, abs=0.04)
