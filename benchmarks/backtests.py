"""The reference backtest of every trace in a folder, and the same where the model is wrong. All of it is a model.

    python -m benchmarks.backtests FOLDER [CASE ...] [--hours 48]

With no case it runs them all, which takes about four minutes for each trace.
"""

import time
from argparse import ArgumentParser, RawTextHelpFormatter
from pathlib import Path
from statistics import geometric_mean

from trimtab.forecasting.series import DAY, HOUR
from trimtab_backtest.contest import Name, Result, best_of, cores_ratio, entrants, result_of
from trimtab_backtest.demand import demand_of
from trimtab_backtest.scenario import Scenario
from trimtab_workload.trace import Trace, read_trace

RATE, NODE_CORES = 1000, 16
ALL: tuple[Name, ...] = ("trimtab", "hpa", "usage", "vpa", "kosmos")
NEAREST: tuple[Name, ...] = ("trimtab", "hpa", "usage")
CASES: dict[str, tuple[Scenario, tuple[Name, ...]]] = {
    "reference": (Scenario(), ALL),
    "packed-nodes": (Scenario(mishaps=frozenset({"packed-nodes"})), ALL),
    "earlier": (Scenario(), ("trimtab", "hpa")),
    "varying-cost": (Scenario(mishaps=frozenset({"varying-cost"})), ("trimtab", "hpa")),
    "drifting-cost": (Scenario(mishaps=frozenset({"drifting-cost"})), ("trimtab", "hpa")),
    "random-balancing": (Scenario(mishaps=frozenset({"random-balancing"})), ("trimtab",)),
    "wait": (Scenario(wait=0.1), ("trimtab", "hpa")),
    "metric-delay": (Scenario(metric_delay=30), ("trimtab", "hpa")),
    "slow-start": (Scenario(start_up=300), ("trimtab", "hpa")),
    "rollout": (Scenario(mishaps=frozenset({"rollout"})), ("trimtab", "hpa")),
    "lost-zone": (Scenario(mishaps=frozenset({"lost-zone"}), survive="Zone"), ("trimtab", "hpa")),
    "agent": (Scenario(signals="agent"), NEAREST),
    "prometheus": (Scenario(signals="prometheus"), NEAREST),
    "quota-bursts": (Scenario(mishaps=frozenset({"quota-bursts"}), signals="agent"), NEAREST),
    "bursting": (Scenario(mishaps=frozenset({"bursting"}), signals="agent"), ALL),
}


def earlier(trace: Trace) -> Trace:
    """It ends twelve days sooner, before any stretch that the law's constants were chosen on."""
    kept = trace.seconds <= max(trace.duration - 12 * DAY, 2 * DAY)
    return Trace(trace.seconds[kept], trace.values[kept], trace.start)


def cell(result: Result, scenario: Scenario, hours: float) -> str:
    cost = result.mean_cores * hours / NODE_CORES if scenario.packed else result.mean_cores
    setting = f" at {result.entrant.setting}" if result.entrant.policy in ("hpa", "usage") else ""
    return f"{cost:.1f}, {100 * result.run.late_share:.3f} %{setting}"


def run(case: str, paths: list[Path], hours: float) -> None:
    (scenario, policies), over_work = CASES[case], []
    ratios: dict[Name, list[float]] = {peer: [] for peer in NEAREST[1:] if peer in policies}
    print(f"\n{case}: {'node-hours' if scenario.packed else 'cores'} and late share, each policy at its best")
    print("| trace |", " | ".join(policies), "| trimtab's writes | its CPU seconds |")
    for path in paths:
        trace = earlier(read_trace(path)) if case == "earlier" else read_trace(path)
        demand = demand_of(trace, path.name, scenario, hours * HOUR, RATE)
        (first, *others), started = entrants(demand, scenario, policies), time.process_time()
        ours, seconds = result_of(first, demand, scenario), time.process_time() - started
        results = [ours, *(result_of(entrant, demand, scenario) for entrant in others)]
        best = {policy: found for policy in policies if (found := best_of(policy, results))}
        cells = " | ".join(cell(result, scenario, hours) for result in best.values())
        print(f"| {path.stem} | {cells} | {ours.run.writes:,} | {seconds:.0f} |", flush=True)
        over_work.append(ours.mean_cores / demand.work.mean())
        for peer, found_so_far in ratios.items():
            found_so_far += filter(None, [cores_ratio(ours, best[peer])])
    print(f"In geometric mean, {geometric_mean(over_work):.3f} times the work.", flush=True)
    for peer, comparable in ratios.items():
        ratio = f": {geometric_mean(comparable):.3f} times its cores" if comparable else ""
        print(f"Both trimtab and {peer} are within the late budget on {len(comparable)} of {len(paths)} traces{ratio}.")


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--hours", type=float, default=48)
    given = parser.parse_args()
    if not (paths := sorted(given.folder.glob("*.csv"))) or not set(given.cases) <= CASES.keys():
        parser.error("name a folder of CSV files, and cases that --help lists")
    for case in given.cases or CASES:
        run(case, paths, given.hours)


if __name__ == "__main__":
    main()
