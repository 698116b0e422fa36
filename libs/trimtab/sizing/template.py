"""The size that a container's owner gave it, which floors and caps are measured from.

The template may be of a kind that we cannot read, and a LimitRange or a webhook may add to it. What it does not give is
taken from the first size of the workload's pods, which has to be stored: a resize leaves no trace of it.
"""

from msgspec.structs import replace

from trimtab.api.size import Amount, Size
from trimtab.api.workload_size import FirstSize
from trimtab.sizing import checkpoint
from trimtab.sizing.floors import whole_second
from trimtab.sizing.observation import Observation
from trimtab.sizing.state import PodState


def template_for(seen: Observation, state: PodState, now: float) -> Size:
    container, holds = seen.container, state.workload.holds
    if _filled(container.template, container.size) == container.template:
        return container.template
    stored = next((each.size for each in holds.first_sizes if each.revision == container.revision), None)
    # With nothing stored, even a size that has been changed is the best that is known.
    if state.first_size is None and (not container.was_resized or (stored is None and seen.is_loaded)):
        state.first_size = container.size
    if state.first_size and (stored is None or state.first_size.exceeds(stored)):
        first = FirstSize(container.revision, state.first_size, whole_second(now))
        state.workload.holds = replace(holds, first_sizes=checkpoint.largest_by_revision((*holds.first_sizes, first)))
    return _filled(container.template, state.first_size or stored or container.size)


def _filled(template: Size, first: Size) -> Size:
    def filled(given: Amount, seen: Amount) -> Amount:
        return Amount(given.request or seen.request, given.limit or seen.limit)

    return Size(filled(template.cpu, first.cpu), filled(template.memory, first.memory))
