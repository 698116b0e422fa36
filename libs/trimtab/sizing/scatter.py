"""How much more a load scatters from one sample to the next than independent arrivals would.

Real requests come in clumps, such as a page and its pictures. No trend foretells a clump and no resize is in time for
it, so only a standing margin covers it. Scatter shows as changes that turn back at once, which a climb or a step does
not make.
"""

from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Flags, Floats
from trimtab.capacity.elementwise import clip, maximum, minimum, or_else, where

_TURN_OF_CHANCE = 0.67  # the mean of a turn under normal noise, in variances
_MEMORY, _PRIOR = 360, 10  # samples
_GREATEST_LESSON = 30  # times what is known, so that one spike is not taken for the rule
_LEAST_LESSON = -4  # the same; a minute's climb unlearns the turn at its top, and a chance run does not
_LEAST_DISPERSION = 0.5
_BY_CHANCE, _CERTAIN = 2.5, 3.5  # dispersions that are ignored, and that are believed in full


class Scatter(NamedTuple):
    """It starts as NaN."""

    rate: Floats  # at the last sample
    change: Floats  # from the one before that
    dispersion: Floats  # the variance, over that of independent arrivals

    def after(self, rate: Floats, variance: Floats, samples: Floats, teaches: Flags) -> "Scatter":
        """`variance` is what independent arrivals would give this sample."""
        change, known = rate - self.rate, or_else(self.dispersion, 1)
        turn = or_else(-np.sign(change * self.change) * minimum(abs(change), abs(self.change)) ** 2)
        lesson = clip(or_else(turn / variance / _TURN_OF_CHANCE), _LEAST_LESSON * known, _GREATEST_LESSON * known)
        learned = maximum(known + (lesson - known) / minimum(samples + _PRIOR, _MEMORY), _LEAST_DISPERSION)
        return Scatter(rate, change, where(teaches, learned, known))

    @property
    def proven(self) -> Floats:
        """The dispersion, or 0 if chance could explain it."""
        return self.dispersion * clip((self.dispersion - _BY_CHANCE) / (_CERTAIN - _BY_CHANCE), 0, 1)
