import msgspec
import numpy as np
import pytest

from tests.trial import arrivals, manifests
from tests.trial.plan import FULL, HPAS, OURS, PILOT, SERVICES, Result, Run, pending
from tests.trial.prediction import predict
from tests.trial.report import PEERS, report
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.errors import InputError
from trimtab.matching.sla_policy import policy_of
from trimtab_workload.trace import Trace


def result(run, requested, p99=0.1, failed=0, predicted=None):
    figures = {"used": 0.5, "p99": p99, "sent": 1000, "failed": failed, "own_use": 0.05}
    return Result(run=run, commit="abc", timing=FULL, requested=requested, predicted=predicted or requested, **figures)


def searched(service, seed, enough):
    """The runs that find the fixed size, where a pod needs `enough`."""
    done = {}
    while left := list(pending([service], ["fixed"], [seed], done)):
        ((run, _),) = left
        done[run] = result(run, 2 * run.setting / 1000, p99=0.1 if run.setting >= enough else 1)
    return done


def trial(service="gunicorn", seeds=(1, 2, 3), ours=0.7):
    """The best fixed size is dearer than the HPA at 50 %, and the HPA at 70 % fails requests."""
    done = {}
    for seed in seeds:
        done |= searched(service, seed, SERVICES[service].ladder[-2])
        for policy, cores in {"trimtab": ours + seed / 100, "hpa-30": 2.5, "hpa-50": 1, "hpa-70": 0.8}.items():
            run = Run(service, policy, seed)
            done[run] = result(run, cores, failed=int(policy == "hpa-70"))
    return done


@pytest.mark.parametrize("enough", SERVICES["gunicorn"].ladder)
def test_four_runs_find_the_least_fixed_size(enough):
    done = searched("gunicorn", 1, enough)
    assert len(done) == 4
    assert f"| fixed | 1 | {2 * enough}m |" in report(done.values())


def test_a_run_that_has_a_result_is_not_made_again():
    assert sum(count for _, count in pending(SERVICES, (*OURS, *PEERS), (1, 2, 3), {})) == 81
    assert list(pending(["gunicorn"], (*OURS, *PEERS), [1], trial())) == [(Run("gunicorn", "trimtab-sidecar", 1), 1)]


def test_the_saving_is_against_the_cheapest_peer_that_meets_the_target():
    said = report(trial().values())
    assert "0.72 times (0.71 to 0.73) as much as the cheapest peer that met the target: hpa-50. That meets" in said
    assert "used 50m" in said
    assert "That misses" in report(trial(ours=0.9).values())
    assert "needs 3 seeds" in report(trial(seeds=[1]).values())


def test_there_is_no_ratio_if_trimtab_misses_once_or_a_peer_has_not_run():
    run = Run("gunicorn", "trimtab", 2)
    missed = report((trial() | {run: result(run, 0.1, p99=0.3)}).values())
    partial = report([each for each in trial().values() if each.run != Run("gunicorn", "hpa-70", 3)])
    assert ("missed the target on 1 of 3" in missed, "until every peer" in partial) == (True, True)
    assert " times" not in missed + partial


@pytest.mark.parametrize("enough", [1, 10_000])
def test_there_is_no_ratio_if_the_best_fixed_size_may_not_have_been_tried(enough):
    autoscalers = [each for each in trial("tomcat", [1]).values() if each.run.family != "fixed"]
    assert "may lie outside" in report([*autoscalers, *searched("tomcat", 1, enough).values()])


def test_small_guaranteed_pods_are_not_held_to_the_goal():
    said = report(trial("small").values())
    assert ("small Guaranteed pods" in said, "goal of" in said) == (True, False)


def test_a_wrong_prediction_shows():
    run = Run("gunicorn", "hpa-50", 1)
    said = report((trial(seeds=[1]) | {run: result(run, 1, predicted=0.5)}).values())
    assert "off by up to 50%, beyond 15%" in said
    assert "the backtest's is hpa-50, trimtab, hpa-70, hpa-30" in said


def test_a_result_is_read_as_it_was_written():
    written = result(Run("small", "fixed-100", 1), 0.2)
    assert msgspec.json.decode(msgspec.json.encode(written), type=Result) == written


@pytest.fixture(scope="module")
def trace():
    """Requests come in pairs, so their variance is twice their mean."""
    seconds = np.arange(3 * 86_400.0)
    return Trace(seconds, 2.0 * np.random.default_rng(0).poisson(0.5 + 0.25 * np.sin(2 * np.pi * seconds / 86_400)))


def test_the_load_follows_the_day_and_keeps_its_bursts(trace):
    each_second = arrivals.counts(trace, 30, FULL, seed=1)
    day = each_second[FULL.warm_up :]
    assert day.mean() == pytest.approx(30, rel=0.05)
    assert day[500:700].mean() > 2 * day[:100].mean()
    assert np.diff(day).var() / 2 / day.mean() == pytest.approx(2, rel=0.15)
    assert np.array_equal(np.bincount(np.array(arrivals.moments(each_second, 1), int)), each_second)
    assert np.array_equal(each_second, arrivals.counts(trace, 30, FULL, seed=1))
    assert not np.array_equal(each_second, arrivals.counts(trace, 30, FULL, seed=2))


def test_a_trace_that_cannot_give_the_load_is_refused(trace):
    with pytest.raises(InputError, match="the peak needs"):
        arrivals.counts(trace, 3000, FULL, seed=1)
    with pytest.raises(InputError, match="every second"):
        arrivals.counts(Trace(trace.seconds[::60], trace.values[::60]), 30, FULL, seed=1)


@pytest.mark.parametrize("policy", [*OURS, HPAS[1]])
def test_each_policy_has_an_autoscaler_and_a_prediction(trace, policy):
    run = Run("gunicorn", policy, 1)
    workload = manifests.workload_of(run, PILOT, 30080)
    (autoscaler,) = manifests.autoscalers(run, workload)
    if policy in OURS:
        spec = msgspec.convert(autoscaler, ServiceLevelAgreement).spec
        assert policy_of(spec, ["sidecar"], "sidecar").has_latency == workload.has_sidecar
    else:
        assert autoscaler["spec"]["scaleTargetRef"]["name"] == workload.name
    assert 0.3 < predict(run, arrivals.counts(trace, 28, PILOT, 1), 0.02, 0.05 * workload.has_sidecar, PILOT) < 4
