"""The `queueModel` law: size for the arrival rate and the backlog in one step.

Every threshold is relative to the target, the size or the load's own noise, so there are no gains to tune. It
grows when a bad moment would not fit, and shrinks when one would fit with room to spare. Between the two it
leaves the pod alone, and that band widens with every turn under the same load, which is why it settles.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Flags, Floats
from trimtab.capacity.elementwise import fmax, fmin, isnan, maximum, or_else, where
from trimtab.capacity.queueing import cores_for
from trimtab.sizing.laws.law import Evidence

_SMALLEST_STEP = 0.015  # of the size
_BAND, _BAND_PER_TURN, _SAME_LOAD = 0.3, 0.6, 0.25  # in margins
_BAND_OF_CHANCE = 0.35
_UNMEASURED_STEP = 0.1  # of the size; a cost that is inferred from latency is rough
_PATIENCE = 4  # periods of surplus before shrinking


class Band(NamedTuple):
    """What keeps the size still."""

    surplus_since: Floats
    anchor: Floats  # the rate under which the turns are counted
    turns: Floats  # how often it has grown under that rate
    outgrown: Floats  # the size that it wanted to grow from at the last sample, if it did


class QueueModel:
    state_names = Band._fields
    models_the_queue = True

    def want(self, state: Sequence[Floats], evidence: Evidence) -> tuple[Floats, Band]:
        band, (_, now, found, load, need, period) = Band(*state), evidence
        step = maximum(_BAND * need.margin, _BAND_OF_CHANCE * load.chance) * need.cost_each
        step = maximum(step, where(found.measured, _SMALLEST_STEP, _UNMEASURED_STEP / 2) * need.size)

        lagging = _is_lagging(evidence)
        foreseen = found.measured & (need.size > now.size) & (found.cpu_bound | (need.peak > now.size))
        grow = foreseen | lagging | found.starved

        # A pod that has to grow under the same load was sized too closely for its noise.
        same_load = abs(load.steady - band.anchor) <= _SAME_LOAD * need.margin
        is_new_turn = grow & (now.size != band.outgrown)  # growth that is put off or refused counts once
        turns = where(same_load, band.turns + is_new_turn, 0)
        settled_size = need.size + step * (1 + turns / 2)
        grown = fmax(settled_size, where(found.starved, 1.25, 1 + _UNMEASURED_STEP * lagging) * found.size)
        unused = settled_size + step + turns * _BAND_PER_TURN * need.margin * need.cost_each < now.size
        surplus = (unused | (found.idle & isnan(found.cost))) & ~grow & ~found.slow
        surplus_since = where(surplus, fmin(band.surplus_since, now.time), np.nan)
        shrink = now.time - surplus_since > (_PATIENCE - 1.5) * period

        cores = where(grow, maximum(grown, now.size), where(shrink, or_else(settled_size), now.size))
        millicores = where(cores == now.size, np.rint(now.size * 1000), np.ceil(cores * 1000))
        anchor = where(same_load, band.anchor, load.steady)
        return millicores, Band(surplus_since, anchor, turns, where(grow, now.size, np.nan))


def _is_lagging(evidence: Evidence) -> Flags:
    """With no usage to confirm the cost, the model alone never grows a pod. Its latency has to agree."""
    found, need = evidence.found, evidence.need
    bare = cores_for(found.guessed * found.cost, found.service, 0.9 * need.slack) + need.to_drain
    return found.slow & found.cpu_bound & (bare > evidence.now.size)
