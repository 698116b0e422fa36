"""Pods decided per CPU-second by the whole step and the solver together, from Python values to Python values."""

import random
import time
from collections.abc import Callable
from datetime import UTC, datetime

from benchmarks import plain_loop
from trimtab.api.size import Amount, Size
from trimtab.capacity.solver import Claim, solve
from trimtab.messages.samples import Sample, Usage
from trimtab.runtime.turns import TURNS
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.policy import Policy
from trimtab.sizing.state import PodState
from trimtab.sizing.step import step
from trimtab_cli.output import stdout, table

PODS_PER_NODE = 25
STEPS = 9
POLICY = Policy(container="app", source="sidecar", target=0.2)

Round = Callable[[list[Observation]], None]


def observations(pods: int, number: int) -> list[Observation]:
    chance, rows = random.Random(number), []
    ready_since, now = datetime.fromtimestamp(0, UTC), datetime.fromtimestamp(600 + 5 * number, UTC)
    for pod in range(pods):
        millicores, latency = 200 + pod % 19 * 100, chance.lognormvariate(-2.3, 0.7)
        size, cores = Size(Amount(millicores, millicores)), millicores / 1000 * chance.uniform(0.3, 1)
        sample = Sample(now, 5, latency, cores / 0.02, 0, cores / 0.02 * latency)
        rows.append(Observation(POLICY, ContainerFacts(size, millicores, ready_since), sample, Usage(now, 5, cores)))
    return rows


def trimtab(pods: int, batch: int) -> Round:
    states = [PodState() for _ in range(pods)]

    def decide(rows: list[Observation]) -> None:
        claims, tracked = [], list(zip(rows, states, strict=True))
        for start in range(0, pods, batch):
            proposals = step(tracked[start : start + batch], rows[0].sample.time, 5)
            claims += [Claim(proposal.cpu, 5, proposal.cpu) for proposal in proposals]
        for start in range(0, pods, PODS_PER_NODE):
            solve(claims[start : start + PODS_PER_NODE], 15_000)

    return decide


def peer(pods: int) -> Round:
    controllers = [plain_loop.Controller() for _ in range(pods)]

    def decide(rows: list[Observation]) -> None:
        pairs = zip(controllers, rows, strict=True)
        wanted = [controller.step(row.container.cpu, row.sample.response_time, 0.2) for controller, row in pairs]
        for start in range(0, pods, PODS_PER_NODE):
            plain_loop.share(wanted[start : start + PODS_PER_NODE], 15_000)

    return decide


def rate(pods: int, decide: Round) -> float:
    """The median of several steps."""
    seconds = []
    for number in range(STEPS):
        rows, started = observations(pods, number), time.process_time()
        decide(rows)
        seconds.append(time.process_time() - started)
    return pods / sorted(seconds)[STEPS // 2]


def main() -> None:
    plain = rate(10_000, peer(10_000))
    runs = {"plain loop: KOSMOS's law and solver alone": plain}
    runs["trimtab, called in a loop, one pod at a time"] = rate(500, trimtab(500, 1))
    for pods in (1_000, 10_000):
        batch = pods // len(TURNS)
        runs[f"trimtab, {pods:,} pods, {batch:,} to a call"] = rate(pods, trimtab(pods, batch))
    print(f"Step and solver together. Every node has {PODS_PER_NODE} pods and is full.\n")
    rows = [[name, f"{speed:,.0f}", f"{speed / plain:.3f}"] for name, speed in runs.items()]
    stdout.print(table(["", "PODS PER CPU-SECOND", "OVER THE PLAIN LOOP"], rows), "")


if __name__ == "__main__":
    main()
