"""KOSMOS's two laws, `fixedGainControl` and `adaptiveGainControl`: a PI controller on a difference of rates.

`gain_control` is their arithmetic and nothing else, to the last bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.capacity.elementwise import clip, maximum, minimum, or_else, where
from trimtab.sizing.constants import SMALLEST_CPU
from trimtab.sizing.laws.law import Evidence


class Gains(NamedTuple):
    """Gains are in millicores per 1/s. They start as NaN."""

    error: Floats
    proportional: Floats
    integral: Floats


@dataclass(frozen=True, kw_only=True)
class GainControl:
    adaptive: bool
    state_names = Gains._fields
    models_the_queue = False

    def want(self, state: Sequence[Floats], evidence: Evidence) -> tuple[Floats, Sequence[Floats]]:
        now, found, current = evidence.now, evidence.found, np.rint(evidence.now.size * 1000)
        wanted, gains = gain_control(Gains(*state), current, now.response_time, evidence.goal.target, self.adaptive)
        # The term that takes back the previous error can point the wrong way after a clamp. And unlike the queue's
        # model, this law has not weighed the evidence that CPU is the limit.
        wanted = where(gains.error > 0, maximum(wanted, current), wanted)
        wanted = where((gains.error < 0) | ~found.cpu_bound, minimum(wanted, current), wanted)
        teaches_nothing = found.failing | (now.throughput == 0)
        kept = [where(teaches_nothing, old, new) for old, new in zip(state, gains, strict=True)]
        return where(found.idle, 0, wanted), kept


def gain_control(
    gains: Gains, millicores: Floats, response_time: Floats, target: Floats, adaptive: bool
) -> tuple[Floats, Gains]:
    """The millicores that each pod should have."""
    previous = or_else(gains.error, 0)
    proportional = or_else(gains.proportional, 40)
    integral = or_else(gains.integral, 80)

    with np.errstate(divide="ignore"):
        error = clip(1 / maximum(_whole_ms(target), 0.001) - 1 / _whole_ms(response_time), -10, 10)
    output = millicores - proportional * previous + proportional * error + integral * error
    # The floor comes last: from 1 millicore, half as much again is still 1.
    desired = np.trunc(maximum(minimum(output, 1.5 * millicores), SMALLEST_CPU))

    if adaptive:
        proportional = clip(proportional * np.sqrt(2 * abs(error)), 10, 100)
        integral = clip(2 * proportional, 15, 150)
    return desired, Gains(error, proportional, integral)


def _whole_ms(seconds: Floats) -> Floats:
    return np.floor(seconds * 1000 + 1e-6) / 1000
