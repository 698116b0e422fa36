"""Which verdicts tell of a match. A health probe also sets None, but means only that the server is well again."""

from datetime import datetime

from trimtab.api.game.quality import Quality
from trimtab.api.game.server import ALLOCATED, IDLE
from trimtab.api.pod import Pod


def tells_occupancy(quality: Quality) -> bool:
    """Whether all that it can say is that a server is free, or that it is not."""
    actions = quality.service_quality_action
    states = {each.ops_state for each in actions} - {""}
    return states in ({IDLE}, {IDLE, ALLOCATED}) and all(each.network_disabled is None for each in actions)


def ends_match(quality: Quality, asked_before: str | None) -> bool:
    """Whether its None does. It must have seen the server busy, since players take a while to arrive.

    `asked_before` is the opsState that its last verdict asked for: empty for none, and None if it has had no verdict.
    """
    return asked_before == ALLOCATED or (asked_before == "" and tells_occupancy(quality))


def begins_matches(quality: Quality) -> bool:
    return any(each.ops_state == ALLOCATED for each in quality.service_quality_action)


def is_of_earlier_process(probed_at: datetime | None, pod: Pod, container: str) -> bool:
    """A restart ends the match, so players who have come back since are news, though the verdict reads the same."""
    status = pod.container_status(container)
    started_at = status.state.running.started_at if status and status.restart_count and status.state.running else None
    return probed_at is not None and started_at is not None and probed_at < started_at
