"""What each managed container claims of its node's CPU."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trimtab.api.pod import Pod
from trimtab.api.size import UNBOUNDED
from trimtab.capacity.accounting import held_by, init_peak
from trimtab.capacity.solver import Claim
from trimtab.messages.nodescales import Entry

_ROOM_TO_WORK = 1.25  # times its usage


class Claimant(NamedTuple):
    entry: Entry
    pod: Pod
    claim: Claim
    holds: int  # the part of its pod's footprint that it brings to the pool


def claimants_in(pod: Pod, entries: Sequence[Entry]) -> Iterator[Claimant]:
    """For the managed containers of one pod. Whatever shares they get, the pod grows by no more than those do.

    The pod holds its init containers' peak anyway. So up to some request a container grows for nothing, and under it
    frees nothing. That slack exists once for the pod: each container finds what those before it have left.
    """
    peaks: dict[str, int] = {}
    for entry in entries:
        container = pod.container(entry.container)
        assert container is not None
        held, peak = held_by(pod, container, "cpu"), init_peak(pod, entry.container, "cpu", peaks)
        if entry.applied == entry.requested:  # what its status shows beyond that, no resize of ours would free
            held = min(held, entry.applied.cpu.request)
        if entry is not entries[-1]:  # it takes no more of the slack than it can use
            peak = min(peak, max(entry.capped.cpu.request, held))
        peaks[entry.container] = peak
        yield Claimant(entry, pod, _claim(entry, pod, peak), max(held, peak))


def asked_claim(pod: Pod, has: int, more: int = 0) -> Claim:
    """For a size that an annotation asks for. Once the pod has it, it is not taken back."""
    return Claim(has + more, has + more, has, pod.spec.priority, pod.key.namespace, least=has)


def _claim(entry: Entry, pod: Pod, peak: int) -> Claim:
    wanted, current = entry.capped.cpu.request, entry.applied.cpu.request
    floor = min(max(entry.floor, current if entry.held else 0), wanted)
    return Claim(
        wanted=max(wanted, peak),
        floor=max(floor, peak),
        current=max(current, peak),
        priority=pod.spec.priority,
        tenant=entry.namespace,
        least=max(min(entry.least, floor), peak),
        template=entry.template,
        useful=_useful(entry),
    )


def _useful(entry: Entry) -> int:
    """No size meets a target that is shorter than the CPU time of one request. Such a pod needs only room to work."""
    if entry.urgency <= 1 or (sample := entry.sample) is None or not sample.throughput:
        return UNBOUNDED
    # Until its usage is known, the requests that are in the pod at once tell how busy it is.
    in_pod = sample.throughput * sample.response_time
    cores = entry.usage.cores if entry.usage else entry.applied.cpu.request / 1000 * in_pod / (1 + in_pod)
    target = sample.response_time / entry.urgency
    return math.ceil(1000 * _ROOM_TO_WORK * cores) if cores / sample.throughput > target else UNBOUNDED
