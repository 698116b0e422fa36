"""The peer: a control law and a solver written the plain way, one pod at a time.

It is KOSMOS's fixed-gain law and its float solver, with no model, no guards and no floors. So it does a small
part of the work that trimtab's step does, and is about the fastest that a Python loop can be.
"""

from dataclasses import dataclass


@dataclass(slots=True)
class Controller:
    error: float = 0.0

    def step(self, millicores: int, response_time: float, target: float) -> int:
        error = max(-10.0, min(10.0, 1 / target - 1 / response_time))
        output = millicores - 40 * self.error + 40 * error + 80 * error
        self.error = error
        return int(min(max(output, 5), 1.5 * millicores))


def share(wanted: list[int], pool: int) -> list[int]:
    total = sum(wanted)
    return wanted if total <= pool else [int(want / total * pool) for want in wanted]
