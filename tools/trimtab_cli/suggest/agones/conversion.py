"""From an Agones Fleet to the GameServerSet that runs the same game. No I/O."""

import msgspec

from trimtab.api.decoding import convert, within
from trimtab.api.game import keys
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.game.sdk import Health, SdkServer
from trimtab.api.game.server_set import LONGEST_NAME, GameServerSet
from trimtab.api.pod import PodSpec
from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab_cli.suggest.agones.autoscaling import autoscaling_of
from trimtab_cli.suggest.agones.ports import open_ports
from trimtab_cli.suggest.agones.resources import FleetSpec, GameServerSpec, Strategy
from trimtab_cli.suggest.agones.source import Originals
from trimtab_gameserver.fleet.fleet import Stall
from trimtab_gameserver.fleet.validation import wanted_revision

_POD = "spec.template.spec.template.spec"
_NOT_IN_A_SET = ("restartPolicy", "activeDeadlineSeconds", "hostNetwork")
_BESIDE_OTHER_SERVERS = {
    "labelSelector": {"matchExpressions": [{"key": keys.OWNER, "operator": "Exists"}]},
    "topologyKey": "kubernetes.io/hostname",
}
_PACKED = {
    "podAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": _BESIDE_OTHER_SERVERS}]
    }
}


def game_server_set(originals: Originals) -> tuple[Json, list[str]]:
    """The set, and notes that name what does not carry over. Raises InputError."""
    fleet, server = originals.fleet, originals.fleet.spec.template.spec
    with within(f"Fleet {fleet.key}"):
        game = _game_container(server)
        opened = open_ports(server.ports, server.template.spec["containers"], game)
    autoscaler = originals.autoscaler
    autoscaling, autoscaling_notes = autoscaling_of(autoscaler.spec.policy, server) if autoscaler else ({}, [])
    ports = server.sdk_server.grpc_port, server.sdk_server.http_port
    optional = {
        "autoscaling": autoscaling,
        "network": opened.network,
        "counters": server.counters,
        "lists": server.lists,
    }
    spec = {
        "replicas": fleet.spec.replicas,
        "sdkServer": SdkServer(game, *ports, _health(server.health)),
        "updateStrategy": {"rollingUpdate": _pace(fleet.spec.strategy)},
        **_given(optional),
        "gameServerTemplate": _template(fleet.spec, opened.containers),
    }
    name = fleet.key.name.replace(".", "-")[:LONGEST_NAME].rstrip("-")
    about = _given({"name": name, "namespace": fleet.key.namespace, "labels": fleet.metadata.labels})
    manifest: Json = msgspec.to_builtins(
        {"apiVersion": WHOLE_SET.api_version, "kind": WHOLE_SET.name, "metadata": about, "spec": spec}
    )

    notes = [f"Point the matchmaker at trimtab's allocator, with the selector gameServerSet: {name}."]
    if name != fleet.key.name:
        notes.append(f"The name is changed, since a set's has no dot and at most {LONGEST_NAME} characters.")
    notes += [*_notes(fleet.spec), *opened.notes, *autoscaling_notes]
    notes += [f"{place} does not carry over." for place in originals.unread]
    with within(f"The set for Fleet {fleet.key}"):
        verdict = wanted_revision(convert(manifest, GameServerSet))
    if isinstance(verdict, Stall):
        notes.append(f"The set would stall until this is put right: {verdict.message}")
    return manifest, notes


def _game_container(server: GameServerSpec) -> str:
    names = [each.name for each in convert(server.template.spec, PodSpec, _POD).containers]
    if not names:
        raise InputError(f"{_POD}.containers", "there is none")
    if server.container and server.container not in names:
        raise InputError("spec.template.spec.container", f"the template has no container {server.container[:63]!r}")
    return server.container or names[0]


def _health(health: Health) -> Health:
    """To Agones, 0 means the default."""
    return Health(**_given(msgspec.structs.asdict(health)))


def _pace(strategy: Strategy) -> object:
    if strategy.type == "Recreate":
        return {"maxSurge": 0, "maxUnavailable": "100%"}
    return {"maxSurge": strategy.rolling_update.max_surge, "maxUnavailable": strategy.rolling_update.max_unavailable}


def _template(fleet: FleetSpec, containers: list[Json]) -> Json:
    """A set has one template for a GameServer and its pod, so both get the labels of both."""
    pod = fleet.template.spec.template
    spec = {name: value for name, value in pod.spec.items() if name not in _NOT_IN_A_SET} | {"containers": containers}
    if fleet.scheduling == "Packed":
        spec.setdefault("affinity", _PACKED)
    labels = fleet.template.metadata.labels | pod.metadata.labels
    annotations = fleet.template.metadata.annotations | pod.metadata.annotations
    return _given({"metadata": _given({"labels": labels, "annotations": annotations}), "spec": spec})


def _notes(fleet: FleetSpec) -> list[str]:
    server = fleet.template.spec
    notes = [f"The pod's {name} does not carry over." for name in _NOT_IN_A_SET if server.template.spec.get(name)]
    if fleet.scheduling == "Distributed":
        notes.append("Send scheduling: Distributed with each allocation, since a set has no such field.")
    if server.eviction.safe != "Never":
        notes.append(f"eviction.safe: {server.eviction.safe} does not carry over: only idle servers can be evicted.")
    if server.sdk_server.log_level != "Info":
        notes.append("sdkServer.logLevel does not carry over.")
    return notes


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
