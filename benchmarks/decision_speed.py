"""Pods decided per CPU-second by the law and the solver together, from Python values to Python values."""

import random
import time
from collections.abc import Callable

from benchmarks import plain_loop
from trimtab.capacity.columns import Reading
from trimtab.capacity.control import BLANK, Law, decide, goal
from trimtab.capacity.solver import Claim, solve
from trimtab.runtime.partitions import PARTITIONS
from trimtab_cli.output import stdout, table

PODS_PER_NODE = 25
STEPS = 9


def readings(pods: int, step: int) -> list[Reading[float]]:
    chance, rows = random.Random(step), []
    for pod in range(pods):
        size, utilisation = 0.2 + pod % 19 / 10, chance.uniform(0.3, 1)
        rate, latency = size * utilisation / 0.02, chance.lognormvariate(-2.3, 0.7)
        measured = latency, rate, 0, rate * latency, size * utilisation, 0, 0.02, 0.02
        rows.append(Reading(5.0 * step, 5, size, size, *measured, peers=1, age=0, outdated=0, piled_up=0))
    return rows


def trimtab(pods: int, batch: int) -> Callable[[list[Reading[float]]], None]:
    goals, memories = [goal(0.2, law=Law(pod % 3), ready_since=-600) for pod in range(pods)], [BLANK] * pods

    def step(rows: list[Reading[float]]) -> None:
        claims = []
        for start in range(0, pods, batch):
            part = slice(start, start + batch)
            decisions, memories[part] = decide(goals[part], rows[part], memories[part], 5)
            claims += [Claim(wanted, 5, wanted) for wanted, *_ in decisions]
        for start in range(0, pods, PODS_PER_NODE):
            solve(claims[start : start + PODS_PER_NODE], 15_000)

    return step


def peer(pods: int) -> Callable[[list[Reading[float]]], None]:
    controllers = [plain_loop.Controller() for _ in range(pods)]

    def step(rows: list[Reading[float]]) -> None:
        pairs = zip(controllers, rows, strict=True)
        wanted = [controller.step(int(row.size * 1000), row.response_time, 0.2) for controller, row in pairs]
        for start in range(0, pods, PODS_PER_NODE):
            plain_loop.share(wanted[start : start + PODS_PER_NODE], 15_000)

    return step


def rate(pods: int, step: Callable[[list[Reading[float]]], None]) -> float:
    """The median of several steps."""
    seconds = []
    for number in range(STEPS):
        rows, started = readings(pods, number), time.process_time()
        step(rows)
        seconds.append(time.process_time() - started)
    return pods / sorted(seconds)[STEPS // 2]


def main() -> None:
    plain = rate(10_000, peer(10_000))
    runs = {"plain loop: KOSMOS's law and solver alone": plain}
    runs["trimtab, called in a loop, one pod at a time"] = rate(500, trimtab(500, 1))
    for pods in (1_000, 10_000, 100_000):
        batch = pods // len(PARTITIONS)
        runs[f"trimtab, {pods:,} pods, {batch:,} to a partition"] = rate(pods, trimtab(pods, batch))
    print(f"Law and solver together. Every node has {PODS_PER_NODE} pods and is full.\n")
    rows = [[name, f"{speed:,.0f}", f"{speed / plain:.3f}"] for name, speed in runs.items()]
    stdout.print(table(["", "PODS PER CPU-SECOND", "OVER THE PLAIN LOOP"], rows), "")


if __name__ == "__main__":
    main()
