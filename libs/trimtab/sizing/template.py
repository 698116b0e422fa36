"""The size that a container's owner gave it, which floors and caps are measured from.

The template may be of a kind that we cannot read, and a LimitRange or a webhook may add to it. What it does not give is
taken from the first size of the workload's pods, which has to be stored: a resize leaves no trace of it.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from trimtab.api.size import Amount, Size
from trimtab.api.workload_size import FirstSize
from trimtab.sizing import checkpoint
from trimtab.sizing.constants import UNBOUNDED_MEMORY_GROWTH
from trimtab.sizing.floors import whole_second
from trimtab.sizing.observation import Observation
from trimtab.sizing.state import PodState


def template_for(seen: Observation, state: PodState, now: float) -> Size:
    container, holds = seen.container, state.workload.holds
    if _filled(container.template, container.size) == container.template:
        return container.template
    stored = next((each.size for each in holds.first_sizes if each.revision == container.revision), None)
    if state.first_size is None:
        state.first_size = stored if container.was_resized else container.size
    if state.first_size is None and seen.is_loaded:
        state.first_size = _likely_first(container.size, holds.first_sizes)
    if state.first_size and (stored is None or state.first_size.exceeds(stored)):
        first = FirstSize(container.revision, state.first_size, whole_second(now))
        state.workload.holds = replace(holds, first_sizes=checkpoint.largest_by_revision((*holds.first_sizes, first)))
    return _filled(container.template, state.first_size or container.size)


def _likely_first(present: Size, earlier: Sequence[FirstSize]) -> Size:
    """For a changed pod of a revision that is not stored. If it was updated in place, it began as the last one's did.

    That may be wrong, so floors come from the larger CPU. With nothing stored, the present size is all that is known.
    """
    if not earlier:
        return present
    last = earlier[-1].size
    may_be_ours = present.memory.request <= UNBOUNDED_MEMORY_GROWTH * max(last.memory.request, last.memory.limit)
    cpu = last.cpu if last.cpu.request > present.cpu.request else present.cpu
    return Size(cpu, last.memory if may_be_ours else present.memory)


def _filled(template: Size, first: Size) -> Size:
    def filled(given: Amount, seen: Amount) -> Amount:
        return Amount(given.request or seen.request, given.limit or seen.limit)

    return Size(filled(template.cpu, first.cpu), filled(template.memory, first.memory))
