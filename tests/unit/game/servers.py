"""Fleets as values. A server is written as in `3A:10(term)`: its id, opsState, priority and what its pod is doing."""

import re
from datetime import UTC, datetime, timedelta

import msgspec

from tests.game.manifests import game_server_set
from trimtab.api.game import keys
from trimtab.api.game.ids import Ids
from trimtab.api.game.server import GameServer
from trimtab.api.game.server_set import GameServerSet
from trimtab.api.pod import Pod
from trimtab_gameserver.fleet.fleet import Fleet, Server
from trimtab_gameserver.fleet.revision import Content, Revision

NOW = datetime(2030, 1, 1, tzinfo=UTC)
EARLIER = NOW - timedelta(minutes=5)
OPS_STATES = {"": "None", "K": "Kill", "W": "WaitToBeDeleted", "A": "Allocated", "M": "Maintaining", "X": "Custom"}


def owner_of(replicas=1, annotations=None, **options):
    manifest = game_server_set("play", replicas, **options)
    manifest["metadata"] |= {"uid": "set", "annotations": annotations or {}}
    return msgspec.convert(manifest, GameServerSet)


def revision_of(**options):
    return Revision.of("lobby", Content.of(owner_of(**options)))


OLD, NEW = revision_of(container={"image": "game:0"}), revision_of()


def fleet_of(replicas=1, managed="0", annotations=None, **options):
    owner = owner_of(replicas, {keys.MANAGED_IDS: managed, **(annotations or {})}, **options)
    update = Revision.of("lobby", Content.of(owner))
    return Fleet(owner, {OLD.name: OLD, update.name: update}, update, Ids.parse(managed))


def pod_of(
    id_=0, *, revision=NEW, labels=None, annotations=None, conditions=(), about=None, spec=None, ready=True, **status
):
    readiness = {"type": "Ready", "status": str(ready), "lastTransitionTime": EARLIER}
    manifest = {
        "metadata": {
            "name": f"lobby-{id_}",
            "namespace": "play",
            "uid": f"pod-{id_}",
            "labels": {keys.REVISION: revision.name, **(labels or {})},
            "annotations": annotations or {},
            "ownerReferences": [
                {"apiVersion": "v", "kind": "GameServerSet", "name": "lobby", "uid": "set", "controller": True}
            ],
            **(about or {}),
        },
        "spec": {"nodeName": "node", **revision.content.spec, **(spec or {})},
        "status": {"phase": "Running", "conditions": [readiness, *conditions], **status},
    }
    return msgspec.convert(manifest, Pod)


def game_of(id_=0, *, labels=None, annotations=None, status=None, **spec):
    annotations = {keys.POD_UID: f"pod-{id_}", **(annotations or {})}
    about = {"name": f"lobby-{id_}", "namespace": "play", "labels": labels or {}, "annotations": annotations}
    return msgspec.convert({"metadata": about, "spec": spec, "status": status or {}}, GameServer)


def servers_of(fleet, written):
    servers = {}
    for id_, letter, priority, doing in re.findall(r"(\d+)([A-Z]?)(?::(-?\w+))?(?:\((.*?)\))?", written):
        number, doing = int(id_), doing.split(",")
        pod = pod_of(
            number,
            revision=fleet.update if "new" in doing else OLD,
            labels={keys.LIFECYCLE: "PreparingDelete"} if "hook" in doing else {},
            about={"deletionTimestamp": NOW} if "term" in doing else {},
            ready="down" not in doing,
        )
        game = game_of(
            number,
            labels={} if number in fleet.managed or "stray" in doing else {keys.DELETING: "true"},
            annotations={keys.UPDATING: fleet.update.name} if "marked" in doing else {},
            status={"currentState": "NotReady" if "down" in doing else "Ready"},
            opsState=OPS_STATES[letter],
            deletionPriority=priority or 0,
            updatePriority=priority or 0,
        )
        servers[number] = Server(fleet, number, *((None, None) if "gone" in doing else (pod, game)))
    return servers


def ids_in(written):
    return ",".join(re.findall(r"(?:^| )(\d+)", written))
