"""Writes an IHPA's ReplicaProfile."""

import msgspec

from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.kinds import IHPA, REPLICA_PROFILE
from trimtab.api.horizontal.profile import ProfileSpec, ReplicaProfile
from trimtab.kube.client import ApiError
from trimtab.runtime.writer import Turn
from trimtab_horizontal.autoscaler.ownership import is_owned, owned_metadata
from trimtab_horizontal.failure import ConditionError
from trimtab_horizontal.writer import Writer, merge_patch


async def keep_profile(
    writer: Writer, autoscaler: Autoscaler, old: ReplicaProfile | None, spec: ProfileSpec | None
) -> None:
    """A spec of None removes it. Raises ConditionError."""
    try:
        if spec is None:
            if old and is_owned(old, autoscaler) and not old.metadata.deletion_timestamp:
                await writer.delete(REPLICA_PROFILE, old)
        elif old is None:
            await _create(writer, autoscaler, spec)
        elif old.spec != spec or not is_owned(old, autoscaler):
            await _update(writer, autoscaler, old, spec)
    except ApiError as error:
        if error.code in (404, 409):
            raise
        verb = "Delete" if spec is None else "Update" if old else "Create"
        raise ConditionError(f"Failed{verb}ReplicaProfile", error.message) from error


async def _create(writer: Writer, autoscaler: Autoscaler, spec: ProfileSpec) -> None:
    metadata = {"name": autoscaler.key.name} | owned_metadata(autoscaler, None)
    await writer.create(REPLICA_PROFILE, autoscaler.key.namespace, {"metadata": metadata, "spec": spec})
    await writer.announce(IHPA, autoscaler, "CreateReplicaProfile", _counts(spec))


async def _update(writer: Writer, autoscaler: Autoscaler, old: ReplicaProfile, spec: ProfileSpec) -> None:
    changes = merge_patch(msgspec.to_builtins(old.spec), msgspec.to_builtins(spec))
    body = {"metadata": owned_metadata(autoscaler, old), "spec": changes}
    await writer.patch(REPLICA_PROFILE, old, body, turn=Turn(urgency=spec.online_replicas > old.spec.online_replicas))
    if old.spec.counts != spec.counts:
        await writer.announce(IHPA, autoscaler, "UpdateReplicaProfile", f"from {_counts(old.spec)} to {_counts(spec)}")


def _counts(spec: ProfileSpec) -> str:
    return "{} online, {} cutoff, {} standby".format(*spec.counts)
