import html
import json
import re
import shlex
from pathlib import Path

import msgspec
import numpy as np
import pytest
import yaml

from tests.docs import example
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.errors import InputError
from trimtab.matching.sla_policy import policy_of
from trimtab_backtest.contest import Entrant, Result, best_of, entrants, result_of
from trimtab_backtest.demand import demand_of
from trimtab_backtest.fleet import Fleet
from trimtab_backtest.run import Run
from trimtab_backtest.scenario import Scenario
from trimtab_backtest.summary import verdict
from trimtab_cli.main import app
from trimtab_workload.trace import Trace, read_trace

HOUR = 3600


def wave(hours=3):
    seconds = np.arange(0, hours * HOUR + 1, 60.0)
    return Trace(seconds, 2 + np.sin(2 * np.pi * seconds / (2 * HOUR)))


def results(trace, hours, only=("trimtab",), rate=1000, **fields):
    scenario = Scenario(**fields)
    demand = demand_of(trace, "load", scenario, hours * HOUR, rate)
    return demand, [result_of(entrant, demand, scenario) for entrant in entrants(demand, scenario, only)]


def test_on_a_wave_it_meets_the_target_with_less_than_any_hpa():
    demand, found = results(wave(), 2, ("trimtab", "hpa"))
    assert found[0].run.late_share <= 0.001
    assert found[0].mean_cores < min(1.25 * demand.work.mean(), 0.85 * best_of("hpa", found).mean_cores)


@pytest.mark.parametrize("rate", [100, 1000])
def test_under_constant_load_sizes_and_counts_stop_changing(rate):
    _, (found,) = results(Trace(np.array([0.0, 4 * HOUR]), np.ones(2)), 3, rate=rate)
    last_hours = slice(len(found.run.cores) // 3, None)
    assert len(set(found.run.replicas[last_hours])) == 1
    # An outlier that has not been seen before may still cost one step up.
    assert np.count_nonzero(np.diff(found.run.cores[last_hours])) <= 1


WRONG = {
    "a cost that varies": {"mishaps": {"varying-cost"}},
    "a cost that drifts": {"mishaps": {"drifting-cost"}},
    "random balancing": {"mishaps": {"random-balancing"}},
    "a wait": {"wait": 0.1},
    "late metrics": {"metric_delay": 30},
    "a slow start": {"start_up": 300},
    "packed nodes": {"mishaps": {"packed-nodes"}},
    "a rollout": {"mishaps": {"rollout"}},
    "quota bursts": {"mishaps": {"quota-bursts"}, "signals": "agent"},
    "bursting": {"mishaps": {"bursting"}, "signals": "agent"},
}


@pytest.mark.parametrize("fields", WRONG.values(), ids=list(WRONG))
def test_when_the_model_is_wrong_it_is_late_for_moments(fields):
    _, (found,) = results(wave(), 1.25, **fields)
    assert np.count_nonzero(found.run.response_times[60:] > 0.2) <= 4


def test_a_zone_that_is_to_be_survived_is_lost_with_no_late_request():
    _, (found,) = results(wave(), 1.25, mishaps={"lost-zone"}, survive="Zone")
    assert found.run.late_share == 0


def test_traffic_that_fails_over_and_returns_at_once_is_not_late():
    away, back = 1.25 * HOUR, 1.7 * HOUR
    trace = Trace(np.array([0, away, away + 1, back, back + 1, 2 * HOUR]), np.array([1.0, 1, 0, 0, 1, 1]))
    _, (found,) = results(trace, 2)
    assert found.run.late_share == 0


def test_a_burst_of_a_public_trace():
    if not (path := Path("../shared/data/load/nasa_http.csv")).exists():
        pytest.skip("the public traces are not here")
    demand, (found,) = results(read_trace(path), 6)
    assert (found.run.late_share < 0.002, found.mean_cores < 1.6 * demand.work.mean()) == (True, True)


def test_a_pod_serves_after_its_start_up_and_a_resize_takes_a_step():
    fleet = Fleet(Scenario(), 2, 1)
    fleet.scale(3)
    fleet.resize(fleet.serving[0], 9)
    assert (fleet.serving[0].cores, fleet.writes) == (1, 3)
    fleet.advance(55)
    assert (fleet.serving[0].cores, fleet.ready) == (4, 2)
    fleet.advance(60)
    assert fleet.ready == 3


def test_a_rollout_keeps_to_a_deployments_limits():
    fleet, seen = Fleet(Scenario(), 8, 1), []
    fleet.roll_out()
    for now in range(0, 300, 5):
        fleet.advance(now)
        seen.append((fleet.ready, fleet.ready + sum(group.pods for group in fleet.starting)))
    assert (min(seen)[0], max(total for _, total in seen), seen[-1], fleet.rolling) == (6, 10, (8, 8), False)


def backtest(*arguments):
    app(["backtest", *map(str, arguments)], exit_on_error=False, print_error=False, result_action="return_none")


def csv(path, values, step=60):
    path.write_text(
        "timestamp,value\n" + "".join(f"{1700000000 + step * n},{v}\n" for n, v in enumerate(values) if v is not None)
    )
    return path


def test_the_documented_command_with_a_name_that_stays_text(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path := tmp_path.resolve())
    name = "<img src=x onerror=alert(1)>$x$.csv"
    csv(tmp_path / name, wave(0.5).values)
    command = shlex.split(example(Path(__file__).parents[2] / "docs/backtest.md", "sh").splitlines()[0])
    backtest(*(name if word == "examples/load.csv" else word for word in command[2:]), "--output", "json")

    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [run["setting"] for run in runs if run["policy"] == "hpa"] == [f"{n}0%" for n in range(1, 10)]
    assert [run["policy"] for run in runs if run["default"]] == ["trimtab", "hpa", "vpa", "kosmos", "usage"]
    assert all(0 <= run["lateShare"] <= 1 and run["meanCores"] > 0 and run["writes"] >= 0 for run in runs)
    page = (tmp_path / "report.html").read_text()
    assert (html.escape(name) in page, page.count("<svg"), re.findall(r"<(?:img|script|link)", page)) == (True, 2, [])
    assert re.findall(r"<h3>(.*?),", page) == ["The node agent", "Prometheus"]
    sla = msgspec.convert(
        yaml.safe_load(html.unescape(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1])), ServiceLevelAgreement
    )
    assert policy_of(sla.spec, ["sidecar"], "sidecar").target == 0.2


@pytest.mark.parametrize(
    ("values", "warning"),
    [
        ([5] * 20, "flat"),
        ([1, 2] * 10, "spans only"),
        ([1, 2] * 4 + [None] * 10 + [1], "holes"),
        ([0] * 15 + [9], "spans"),
    ],
)
def test_an_odd_trace_gets_a_result_and_a_warning(tmp_path, capsys, values, warning):
    backtest(csv(tmp_path / "load.csv", values))
    printed = capsys.readouterr()
    assert (warning in printed.err, "trimtab holds" in printed.out) == (True, True)


REFUSED = {
    "too short": ([1, 2], [], "at least 10 minutes"),
    "no load": ([0] * 20, [], "have no load"),
    "negative": ([1, -2] * 10, [], "is negative"),
    "a hopeless target": ([1] * 20, ["--wait", "1s"], "--target: 200ms cannot be met"),
    "sizes the wrong way round": ([1] * 20, ["--pod-cpu", "8"], "above --max-cpu"),
    "no unit": ([1] * 20, ["--start-up", "60"], "--start-up"),
    "no number": ([1] * 20, ["--mean-rate", "nan"], "--mean-rate"),
    "too large": ([1e300] * 20, ["--mean-rate", "0"], "would need"),
    "too small": ([1] * 20, ["--mean-rate", "1e-9"], "no request arrives"),
    "minutes for seconds": ([1] * 20, ["--mishap", "real-seconds"], "no real seconds"),
    "a limit and none": ([1] * 20, ["--mishap", "bursting", "--mishap", "quota-bursts"], "choose one"),
    "nowhere to write": ([1] * 20, ["--report", "absent/report.html"], "--report"),
}


@pytest.mark.parametrize(("values", "flags", "words"), REFUSED.values(), ids=list(REFUSED))
def test_bad_input_says_what_is_needed(tmp_path, values, flags, words):
    with pytest.raises(InputError, match=words):
        backtest(csv(tmp_path / "load.csv", values), *flags)


def clumps(minutes, seed=0):
    """Pages that bring 20 requests each, counted every second."""
    counts = 20.0 * np.random.default_rng(seed).poisson(2, 60 * minutes + 1)
    return Trace(np.arange(len(counts), dtype=float), counts)


def test_every_second_of_a_fine_trace_counts_once():
    trace = clumps(10)
    demand = demand_of(trace, "load", Scenario(mishaps={"real-seconds"}), HOUR, None)
    assert demand.rates == pytest.approx(trace.values[:-1].reshape(-1, 5).mean(axis=1))


def test_it_keeps_its_bound_under_requests_that_come_in_clumps():
    _, (found,) = results(clumps(60), 1, mishaps={"real-seconds"})
    assert found.is_on_time


def test_the_sooner_its_signals_come_the_fewer_requests_a_step_makes_late():
    step = Trace(np.array([0, 450, 456, 900.0]), np.array([1, 1, 1.5, 1.5]))
    agent, sidecar, prometheus = (results(step, 1, signals=each)[1][0] for each in ("agent", None, "prometheus"))
    assert agent.run.late_share < sidecar.run.late_share < prometheus.run.late_share


def test_trimtabs_signals_change_nothing_for_its_peers():
    plain, late = (results(wave(0.25), 1, ("hpa", "usage"), signals=each)[1] for each in (None, "prometheus"))
    assert [each.mean_cores for each in plain] == [each.mean_cores for each in late]


def test_a_quota_slows_a_small_pod_and_room_to_burst_speeds_it():
    def response_time(*mishaps):
        _, found = results(wave(0.25), 1, ("hpa",), rate=30, pod_cores=0.3, mishaps=set(mishaps))
        return np.median(found[4].run.response_times)

    assert response_time("bursting") < response_time() < response_time("quota-bursts")


@pytest.mark.parametrize(
    ("ours", "theirs", "ratios"), [(0.001, 0, ["0.40", "0.80"]), (0.0032, 0, []), (0, 0.002, []), (0.01, 0.02, [])]
)
def test_a_ratio_is_claimed_only_where_both_keep_the_bound(ours, theirs, ratios):
    def result(policy, late, cores):
        return Result(Entrant(policy, "50%", False, None), Run(late, 0, *np.full((3, 1), cores)))

    said = verdict([result("trimtab", ours, 4), result("hpa", theirs, 10), result("usage", theirs, 5)])
    assert re.findall(r"([\d.]+) times", said) == ratios
    assert ("usage follower" in said, "misses the bound" in said) == (True, ours > 0.001)
