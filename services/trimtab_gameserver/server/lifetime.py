"""A GameServer's lifetime. Under Cascade it is its pod's; under Delete it is its id's."""

import msgspec
from msgspec.structs import replace

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, WHOLE_SET
from trimtab.api.game.server import IDLE, GameServer
from trimtab.api.kinds import POD
from trimtab.api.labels import is_value
from trimtab.api.schema import Json
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import (
    Action,
    Confirm,
    Create,
    Delete,
    Patch,
    WriteStatus,
    differences,
    metadata,
    owned_by,
)
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.server import capacity, matches, restoration
from trimtab_gameserver.server.surroundings import Surroundings


def delete_game(server: Server, _: Surroundings) -> list[Action]:
    game, pod = server.named_game, server.named_pod
    if game is None or game.metadata.deletion_timestamp or (pod and not server.pod):
        return []
    if server.game is None:
        owner = game.metadata.controller
        due = owner is not None and (owner.kind, owner.name) in ((POD.name, game.key.name), _identity(server))
    elif server.managed:  # an order shows that the set's pass has seen the pod gone, and any Kill with it
        due = pod is None and server.id in server.fleet.orders and not _belongs_to_set(game)
    else:
        due = pod is None and server.fenced and not server.fleet.stall
    if not due:
        return []
    why = verdicts.on_server(server, "remove", "PodGone", "deleted, since the pod that it stood for is gone")
    return [Confirm(POD, server.key, pod), Delete(GAME_SERVER, game, why)]


def forget_pod(server: Server, _: Surroundings) -> list[Action]:
    """A GameServer that outlives its pod loses what was about that pod: its verdicts, its allocation and its counts."""
    game, pod = server.game, server.named_pod
    if game is None or (pod is None and not _belongs_to_set(game)):
        return []
    if game.metadata.annotations.get(keys.POD_UID) in (None, pod and pod.metadata.uid):
        return []
    if pod and keys.MATCH in pod.metadata.annotations:  # then it is the annotation that was edited
        return [Patch(GAME_SERVER, game, metadata(annotations={keys.POD_UID: pod.metadata.uid}))]
    confirm = Confirm(POD, server.key, pod)
    if any(each.status for each in game.status.service_qualities_conditions):
        return [confirm, WriteStatus(GAME_SERVER, game, replace(game.status, service_qualities_conditions=()))]
    body = matches.ending(game) if server.in_match else metadata(annotations=capacity.outdating(game))
    body.setdefault("metadata", {}).setdefault("annotations", {})[keys.POD_UID] = None
    return [confirm, Patch(GAME_SERVER, game, body)]


def create_game(server: Server, around: Surroundings) -> list[Action]:
    update, pod = server.fleet.update, server.pod
    if server.named_game or update is None:
        return []
    awaits_pod = _outlives_pods(server) and server.managed and server.named_pod is None
    if not (awaits_pod or (pod and pod.metadata.deletion_timestamp is None)):
        return []
    labels, annotations = _own_keys(server)
    spec = {"opsState": IDLE, "updatePriority": 0, "deletionPriority": 0, "networkDisabled": False}
    if former := around.deleted_game or restoration.from_pod(server, update):
        labels, annotations = former.metadata.labels | labels, former.metadata.annotations | annotations
        spec |= msgspec.to_builtins(former.spec)
    elif not server.fleet.stall and (mark := capacity.seed_mark(server.fleet.spec)):
        annotations[keys.SEEDED] = mark
        spec |= capacity.seeded(server.fleet.spec)
    about = {
        "labels": update.labels | labels | ({} if server.managed else {keys.DELETING: "true"}),
        "annotations": update.annotations | annotations | {keys.TEMPLATE_HASH: update.metadata_hash},
        "ownerReferences": _owners(server),
    }
    return [Create(GAME_SERVER, server.key, {"metadata": about, "spec": spec})]


def tend_game(server: Server, _: Surroundings) -> list[Action]:
    """Keep its owner, its node's name and its copy of the template's metadata current."""
    game, update = server.game, server.fleet.update
    if game is None or update is None or server.pod is None or not server.present:
        return []
    if game.metadata.annotations.get(keys.POD_UID, server.pod.metadata.uid) != server.pod.metadata.uid:
        return []
    labels, annotations = _own_keys(server)
    if (copied := game.metadata.annotations.get(keys.TEMPLATE_HASH)) != update.metadata_hash:
        ours = any(each.metadata_hash == copied for each in server.fleet.revisions.values())
        if ours or keys.POD_UID in game.metadata.annotations:  # on adoption, what the game has set since then stands
            labels, annotations = update.labels | labels, update.annotations | annotations
        annotations[keys.TEMPLATE_HASH] = update.metadata_hash
    body = metadata(differences(labels, game.metadata.labels), differences(annotations, game.metadata.annotations))
    owners, controller = _owners(server), game.metadata.controller
    if controller is None or controller.uid != owners[0]["uid"]:
        body.setdefault("metadata", {})["ownerReferences"] = owners
    return [Patch(GAME_SERVER, game, body)] if body else []


def _identity(server: Server) -> tuple[str, str]:
    return WHOLE_SET.name, server.fleet.owner.metadata.name


def _belongs_to_set(game: GameServer) -> bool:
    return game.metadata.controller is not None and game.metadata.controller.kind == WHOLE_SET.name


def _outlives_pods(server: Server) -> bool:
    return server.fleet.spec.game_server_template.reclaim_policy == "Delete"


def _owners(server: Server) -> list[Json]:
    if server.pod and not _outlives_pods(server):
        return owned_by(POD, server.pod)
    return owned_by(WHOLE_SET, server.fleet.owner)


def _own_keys(server: Server) -> tuple[dict[str, str], dict[str, str]]:
    labels, pod = {keys.OWNER: server.fleet.owner.metadata.name}, server.pod
    if pod and pod.spec.node_name:
        labels[keys.NODE_NAME] = pod.spec.node_name if is_value(pod.spec.node_name) else ""
    return labels, {keys.POD_UID: pod.metadata.uid} if pod else {}
