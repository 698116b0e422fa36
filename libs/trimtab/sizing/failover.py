"""A load that vanished at once, as in a failover, and may return as fast."""

from msgspec.structs import replace

from trimtab.api.workload_size import Failover
from trimtab.sizing import constants
from trimtab.sizing.decision import Decision
from trimtab.sizing.floors import whole_second
from trimtab.sizing.state import PodState


def note_failover(state: PodState, decision: Decision, millicores: int, now: float) -> None:
    """The hold is the workload's. Each pod leaves it when it sees the load come back."""
    if failover := awaited(state, now):
        if decision.rate >= constants.FAILOVER_RETURNED * failover.rate:
            state.back_since = now
    elif decision.fallen_from:
        failover = Failover(whole_second(now), round(decision.fallen_from, 3), millicores)
        state.workload.holds = replace(state.workload.holds, failover=failover)


def awaited(state: PodState, now: float) -> Failover | None:
    if (failover := state.workload.holds.failover) is None:
        return None
    since = failover.since.timestamp()
    return failover if state.back_since < since and now - since < constants.FAILOVER_SECONDS else None
