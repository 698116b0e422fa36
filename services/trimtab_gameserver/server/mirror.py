"""What a pod's labels and annotations say about its server. Games read them through the downward API."""

from collections.abc import Mapping

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.match import Match
from trimtab.api.game.server import IDLE, MAINTAINING, WAIT_TO_BE_DELETED, GameServer, GameServerSpec, State
from trimtab.api.kinds import POD
from trimtab.api.labels import is_value
from trimtab.api.placement import DO_NOT_DISRUPT, EVICTION_BANS, SAFE_TO_EVICT
from trimtab.api.pod import Pod
from trimtab_gameserver.actions import Action, Changes, Confirm, Event, Patch, WakeAt, differences, metadata
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.networks.upkeep import blocks_update, network_status
from trimtab_gameserver.server import matches
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import canonical, stamp

_PROTECTION = {keys.PROTECTED, *EVICTION_BANS}
_ANNOUNCED = {
    keys.STATE: "State",
    keys.OPS_STATE: "OpsState",
    keys.UPDATE_PRIORITY: "UpdatePriority",
    keys.DELETE_PRIORITY: "DeletionPriority",
    keys.NETWORK_DISABLED: "NetworkDisabled",
}


def mirror(server: Server, around: Surroundings) -> list[Action]:
    pod, game, revision = server.pod, server.game, server.revision
    if pod is None or revision is None or (game is None and pod.metadata.deletion_timestamp is None):
        return []
    if game and keys.MATCH in pod.metadata.annotations and not server.in_match:
        return []  # the GameServer may be out of date, which `clear_match` finds out
    if game and (until := matches.allocators_turn(game, pod, around.now)):
        return [WakeAt(until)]
    labels, annotations = mirrored(server, revision, around) if game else ({keys.STATE: State.DELETING}, {})
    labels, annotations = differences(labels, pod.metadata.labels), differences(annotations, pod.metadata.annotations)
    if not (labels or annotations):
        return []
    events = change_events(game, pod, labels) if game else []
    # The allocator may have protected the pod since it was seen.
    unprotects = not server.protected and not _PROTECTION.isdisjoint([*labels, *annotations])
    patch = Patch(POD, pod, metadata(labels, annotations), fenced=unprotects)
    if (
        unprotects
        and keys.SDK_CONTAINER in pod.metadata.annotations
        and pod.metadata.labels.get(keys.PROTECTED) == "true"
    ):
        # A reservation leaves no record on the pod, so only the GameServer itself can tell of a new one.
        return [Confirm(GAME_SERVER, server.key, server.named_game, unchanged=True), patch, *events]
    return [patch, *events]


def mirrored(server: Server, revision: Revision, around: Surroundings) -> tuple[Changes, Changes]:
    """The labels and annotations that the pod should have; None for those that it should not."""
    pod, game = server.pod, server.game
    spec = game.spec if game else GameServerSpec()
    old_labels, old_annotations = (pod.metadata.labels, pod.metadata.annotations) if pod else ({}, {})
    fields = {
        keys.STATE: server.state.value,
        keys.OPS_STATE: server.ops_state,
        keys.UPDATE_PRIORITY: str(spec.update_priority),
        keys.DELETE_PRIORITY: str(spec.deletion_priority),
        keys.NETWORK_DISABLED: str(spec.network_disabled).lower(),
    }
    labels: dict[str, str | None] = {
        keys.OWNER: server.fleet.owner.metadata.name,
        keys.POD_NAME: server.key.name,
        keys.POD_INDEX: str(server.id),
        keys.UPDATE_BLOCKER: None,
        keys.PROTECTED: str(server.protected).lower(),
        **{key: value if is_value(value) else "" for key, value in fields.items()},  # -1 is no label value
    }
    annotations: dict[str, str | None] = {
        keys.PROTECTED: None,  # it is a label, since a budget selects by it
        keys.OVERFLOW: "true" if server.protected and server.id in server.fleet.overflow else None,
        **_for_node_autoscalers(server, revision),
    }
    if game and pod and server.in_match and (record := matches.record_for(game, pod)) and record != Match.on(pod):
        annotations[keys.MATCH] = str(record)
    for label, time in ((keys.STATE, keys.STATE_TIME), (keys.OPS_STATE, keys.OPS_STATE_TIME)):
        if labels[label] != old_labels.get(label) or time not in old_annotations:
            annotations[time] = stamp(around.now)
    if game:
        labels |= _synced(game.metadata.labels, old_labels)
        annotations |= _synced(game.metadata.annotations, old_annotations)
    if (network := revision.network) and revision.content.network:
        annotations[keys.NETWORK_TYPE] = network.type
        annotations[keys.NETWORK_CONF] = canonical(revision.content.network.network_conf)
        annotations[keys.NETWORK_STATUS] = canonical(network_status(server, network, around))
        if network.stays_reachable:
            labels[keys.UPDATE_BLOCKER] = str(blocks_update(server, network, around)).lower()
    return labels, annotations


def _for_node_autoscalers(server: Server, revision: Revision) -> Changes:
    """The template's word stands on an unprotected pod, and so does an edit, until the server's use changes."""
    if server.protected:
        return EVICTION_BANS
    is_idle = server.ops_state in (IDLE, WAIT_TO_BE_DELETED)
    wanted = {
        SAFE_TO_EVICT: revision.annotations.get(SAFE_TO_EVICT, "true" if is_idle else None),
        DO_NOT_DISRUPT: revision.annotations.get(DO_NOT_DISRUPT),
    }
    labels, annotations = (server.pod.metadata.labels, server.pod.metadata.annotations) if server.pod else ({}, {})
    if labels.get(keys.PROTECTED) == "false" and labels.get(keys.OPS_STATE) == server.ops_state:
        return {key: value for key, value in wanted.items() if key not in annotations}
    return wanted


def _synced(of_game: Mapping[str, str], of_pod: Mapping[str, str]) -> Changes:
    return {key: of_game.get(key) for key in (*of_game, *of_pod) if key.startswith(keys.SYNC)}


def change_events(game: GameServer, pod: Pod, changes: Changes) -> list[Action]:
    old, occasion = pod.metadata.labels, pod.metadata.resource_version
    return [
        Event(
            GAME_SERVER,
            game,
            "Warning" if changes[key] in (State.CRASH, MAINTAINING) else "Normal",
            "GsStateChanged",
            f"{name} changed from {old[key]} to {changes[key]}",
            occasion,
        )
        for key, name in _ANNOUNCED.items()
        if key in changes and key in old
    ]
