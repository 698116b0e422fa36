"""How each law answers a load that triples, steady noise, and a slow dependency. All of it is the workload model.

One pod serves 100 requests/s of 20 ms each against a 200 ms target. Each figure is the worst or the mean of
runs that start at five moments within a period.
"""

import random
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from benchmarks.closed_loop import PERIOD, Moment, Setup, run
from trimtab.sizing.laws import LAWS
from trimtab_cli.output import stdout, table
from trimtab_workload.model import Load

RATE, COST, TARGET = 100, 0.02, 0.2
WARM_UP, WATCH = 300, 600
SIGNALS = {
    "5 s, all keys": Setup(millicores=2500),
    "30 s, three keys": Setup(millicores=2500, window=30, kosmos_sidecar=True),
    "the same, no usage": Setup(millicores=2500, window=30, kosmos_sidecar=True, usage_interval=None),
}


def after(start: float, setup: Setup, load: Load) -> list[Moment]:
    moments = run(setup, lambda time: load if time >= start else Load(RATE, COST), WARM_UP + WATCH)
    return [moment for moment in moments if moment.time > start]


def tripling(setup: Setup) -> list[str]:
    runs = [after(WARM_UP + phase, setup, Load(3 * RATE, COST)) for phase in range(PERIOD)]
    back = max(next((m.time - each[0].time for m in each[4:] if m.response_time <= TARGET), WATCH) for each in runs)
    late = fmean(moment.response_time > TARGET for each in runs for moment in each)
    cores = [moment.millicores / 1000 for each in runs for moment in each]
    return [f"{back / PERIOD:.1f}", f"{late:.1%}", f"{max(cores):.1f}", f"{fmean(cores):.1f}"]


def writes_under_noise(setup: Setup) -> str:
    """Poisson arrivals around a rate that also swings by 5 %, in the second and third ten minutes."""
    writes = []
    for seed in range(PERIOD):
        chance = random.Random(seed)
        rates = [RATE * chance.gauss(1, 0.05) for _ in range(3 * WATCH // PERIOD)]
        moments = run(
            replace(setup, poisson_seed=seed),
            lambda time, rates=rates: Load(rates[int(time // PERIOD)], COST),
            3 * WATCH,
        )
        writes.append(sum(a.millicores != b.millicores for a, b in pairwise(moments) if a.time > WATCH))
    return f"{fmean(writes):.1f}"


def growth_for_a_slow_dependency(setup: Setup) -> str:
    runs = [after(WARM_UP + phase, setup, Load(RATE, COST, 1)) for phase in range(PERIOD)]
    return f"{max(each[-1].millicores / each[0].millicores for each in runs):.2f}"


def main() -> None:
    rows = []
    for signal, base in SIGNALS.items():
        for law in LAWS:
            setup = replace(base, law=law)
            rows.append([signal, law, *tripling(setup), writes_under_noise(setup), growth_for_a_slow_dependency(setup)])
    print(__doc__)
    headers = [
        "SAMPLES",
        "LAW",
        "PERIODS TO TARGET",
        "LATE",
        "PEAK CORES",
        "MEAN CORES",
        "NOISE WRITES",
        "GROWTH ON A WAIT",
    ]
    stdout.print(table(headers, rows), "", width=max(stdout.width, 130), crop=False)


if __name__ == "__main__":
    main()
