"""A set's status."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from trimtab.api import conditions
from trimtab.api.game import keys
from trimtab.api.game.quality import PodProbeMarker
from trimtab.api.game.server import ALLOCATED, MAINTAINING, WAIT_TO_BE_DELETED, State
from trimtab.api.game.server_set import SetStatus
from trimtab.api.meta import Condition
from trimtab.api.pause import noted, stops
from trimtab_gameserver.fleet.fleet import Fleet, Server
from trimtab_gameserver.fleet.rollout import Rollout


def status_of(
    fleet: Fleet, servers: Sequence[Server], rollout: Rollout, refusal: str, notes: Sequence[Condition], now: datetime
) -> SetStatus:
    """`refusal` is the API server's last word on a pod that it would not create."""
    owner, update = fleet.owner, fleet.update.name if fleet.update else ""
    pods = [(each, each.pod) for each in servers if each.pod]
    ready = [each for each, pod in pods if pod.status.phase == "Running" and pod.ready_since]
    ops_states = [each.ops_state for each, _ in pods]
    members = [each for each in servers if each.managed]
    all_updated = all(each.revision_name == update and each.state is State.READY for each in members)
    status = SetStatus(
        observed_generation=owner.metadata.generation,
        replicas=owner.spec.replicas,
        current_replicas=len(pods),
        ready_replicas=len(ready),
        available_replicas=sum(each.available(now) for each in ready),
        updated_replicas=sum(
            each.revision_name == update and not pod.metadata.deletion_timestamp for each, pod in pods
        ),
        updated_ready_replicas=sum(each.revision_name == update for each in ready),
        maintaining_replicas=ops_states.count(MAINTAINING),
        wait_to_be_deleted_replicas=ops_states.count(WAIT_TO_BE_DELETED),
        pre_delete_replicas=sum(each.state is State.PRE_DELETE for each, _ in pods),
        allocated_replicas=ops_states.count(ALLOCATED),
        label_selector=f"{keys.OWNER}={owner.metadata.name}",
        current_revision=update if all_updated else owner.status.current_revision or update,
        update_revision=update,
    )
    found = noted([*_progress(fleet, members, len(pods), rollout, refusal, now), *notes], fleet.pause)
    return replace(
        status, conditions=conditions.stamped(found, owner.status.conditions, owner.metadata.generation, now)
    )


def _progress(
    fleet: Fleet, members: Sequence[Server], pods: int, rollout: Rollout, refusal: str, now: datetime
) -> list[Condition]:
    if fleet.pause and stops(fleet.pause):
        return conditions.ready(fleet.pause.mode.value, fleet.pause.message)
    if fleet.stall:
        return conditions.stalled(fleet.stall.reason, fleet.stall.message)
    if rollout.blocked:
        cause = f"{len(rollout.blocked)} servers need a new pod for this change, which InPlaceOnly forbids"
        return conditions.stalled("NotInPlace", f"spec.updateStrategy.rollingUpdate.podUpdatePolicy: {cause}")
    if refusal and rollout.orders:
        return conditions.reconciling("FailedCreate", refusal)
    if rollout.floor and not fleet.surge.size and not any(each.marked_for for each in members):
        cause = f"an update would leave fewer than {rollout.floor} servers ready and idle, and none can be added"
        return conditions.reconciling("WaitingForBuffer", f"{cause}; raise maxSurge, or lower minAvailable")
    to_start = 0 if fleet.rolling.paused or fleet.pause else rollout.remaining
    if updating := sum(bool(each.marked_for) for each in members) + to_start:
        return conditions.reconciling("Updating", f"{updating} servers are still to be updated")
    summary = f"{(available := sum(each.available(now) for each in members))} of {len(members)} servers are available"
    if available < len(members):
        return conditions.reconciling("Starting", summary)
    if fleet.surge.size > sum(id_ in fleet.surge for id_ in fleet.overflow):
        return conditions.reconciling("Updating", f"{fleet.surge.size} extra servers are still to be removed")
    if (draining := pods - len(members) - sum(id_ not in fleet.managed for id_ in fleet.overflow)) > 0:
        return conditions.reconciling("Draining", f"{draining} removed servers still have a pod")
    if fleet.overflow:
        return conditions.ready("Overflow", f"{summary}; protection keeps {len(fleet.overflow)} from removal or update")
    return conditions.ready("Paused" if rollout.remaining else "Available", summary)


def probes_note(marker: PodProbeMarker | None, *, served: bool) -> Condition:
    """Only for a set whose probes are delegated. Nothing waits for it."""
    if marker and marker.status.observed_generation >= marker.metadata.generation:
        return conditions.condition("ProbesAcknowledged", True, "Acknowledged", "Kruise runs the probes")
    if not served:
        return conditions.condition("ProbesAcknowledged", False, "NoKruise", "the cluster has no PodProbeMarker API")
    message = "Kruise has not acknowledged the PodProbeMarker; if it is not running, set the probes setting to own"
    return conditions.condition("ProbesAcknowledged", False, "WaitingForKruise", message)


def autoscaling_note(count_owner: str) -> Condition:
    if count_owner:
        return conditions.condition("Autoscaling", False, "Conflict", f"{count_owner} sets the count instead")
    return conditions.condition("Autoscaling", True, "Buffer", "the buffer rule sets the count")
