"""Keeps a server's Service and Ingress, and works out its addresses afresh from them, its pod and its node."""

from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from trimtab.api.core import Node, Service
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, INGRESS, WHOLE_SET
from trimtab.api.game.server import NetworkStatus
from trimtab.api.kinds import POD, SERVICE, Kind
from trimtab.api.meta import Object
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab_gameserver.actions import Action, Apply, Confirm, Delete, Event, WakeAt, owned_by
from trimtab_gameserver.fleet.fleet import Lifecycle, Server
from trimtab_gameserver.networks.network import Network
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import fingerprint, read_json

_ADDRESS_KINDS = ("ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP")
_FOR_LIFE = (keys.BALANCER, keys.BALANCER_CLASS)  # a Service cannot move to another, so it is made anew
_PATIENCE = timedelta(seconds=60)


def keep_objects(server: Server, around: Surroundings) -> list[Action]:
    pod, revision = server.pod, server.revision
    if pod is None or revision is None or not server.present:
        return []
    network = revision.network
    owners = owned_by(WHOLE_SET, server.fleet.owner) if network and network.fixed else owned_by(POD, pod)
    service = _service(server, pod, network, around) if network else None
    ingress = network.ingress(server.key.name, server.id) if network else None
    drifted = bool(service and around.service and not _is_as_asked(around.service, service["spec"]))
    return [
        *_keep(server, SERVICE, around.service, service, keys.SERVICE_HASH, owners, drifted=drifted),
        *_keep(server, INGRESS, around.ingress, ingress, keys.INGRESS_HASH, owners),
    ]


def blocks_update(server: Server, network: Network, around: Surroundings) -> bool:
    """The value of the label by which the network holds an in-place update until its Service is ready for it."""
    if server.pod is None or server.lifecycle not in (Lifecycle.PREPARING_UPDATE, Lifecycle.UPDATING):
        return True
    published = around.service is not None and around.service.spec.publish_not_ready_addresses
    return server.lifecycle == Lifecycle.PREPARING_UPDATE and _updates_listed(server.pod, network) and not published


def stored_status(pod: Pod | None) -> NetworkStatus:
    return (pod and read_json(pod.metadata.annotations.get(keys.NETWORK_STATUS), NetworkStatus)) or NetworkStatus()


def network_status(server: Server, network: Network, around: Surroundings) -> NetworkStatus:
    pod, old, now = server.pod, stored_status(server.pod), around.now.replace(microsecond=0)
    service = around.service if _is_ours(server, around.service) else None
    addresses = None
    if pod and pod.status.pod_ip and _objects_exist(server, network, around):
        addresses = network.addresses(pod, server.id, node_address(around.node), service)
    cut_off = service is not None and keys.DISABLED_SELECTOR in service.spec.selector
    state = "Waiting" if not (pod and pod.spec.node_name) else "Ready" if addresses and not cut_off else "NotReady"
    desired = "NotReady" if _is_disabled(server) else "Ready"
    internal, external = addresses or ((), ())
    new = NetworkStatus(network.type, desired, state, internal, external, old.create_time or now)
    return old if new == replace(old, last_transition_time=None) else replace(new, last_transition_time=now)


def warn(server: Server, around: Surroundings) -> list[Action]:
    game, network = server.game, server.network
    if game is None or network is None or not server.present:
        return []
    if _is_disabled(server) and not network.has_service:
        message = f"spec.networkDisabled has no effect: {network.type} cannot be cut off"
        return [Event(GAME_SERVER, game, "Warning", "NetworkNotDisabled", message)]
    status = stored_status(server.pod)
    if (since := status.last_transition_time) is None or status.current_network_state == status.desired_network_state:
        return []
    if around.now - since < _PATIENCE:
        return [WakeAt(min(since, around.now) + _PATIENCE)]
    message = (
        f"the network has been {status.current_network_state} for 60 s, and should be {status.desired_network_state}"
    )
    return [Event(GAME_SERVER, game, "Warning", "GsNetworkState", message, str(since))]


def node_address(node: Node | None) -> str:
    by_kind = {each.type: each.address for each in node.status.addresses} if node else {}
    return next((by_kind[kind] for kind in _ADDRESS_KINDS if kind in by_kind), "")


def _is_disabled(server: Server) -> bool:
    return server.game is not None and server.game.spec.network_disabled


def _updates_listed(pod: Pod, network: Network) -> bool:
    updating = pod.metadata.annotations.get(keys.UPDATING_CONTAINERS, "").split(",")
    return any(name in updating for name in network.stays_reachable)


def _service(server: Server, pod: Pod, network: Network, around: Surroundings) -> Json | None:
    if (wanted := network.service(server.id, around.take_listeners)) is None:
        return None
    found = around.service
    recovering = found is not None and found.spec.publish_not_ready_addresses and pod.ready_since is None
    publish = _updates_listed(pod, network) or (recovering and bool(network.stays_reachable))
    selector = {keys.DISABLED_SELECTOR if _is_disabled(server) else keys.POD_NAME: server.key.name}
    return wanted | {"spec": wanted["spec"] | {"selector": selector, "publishNotReadyAddresses": publish}}


def _is_as_asked(found: Service, spec: Json) -> bool:
    asked = spec["type"], spec["selector"], spec["publishNotReadyAddresses"]
    ports = {(port["port"], port["protocol"]) for port in spec["ports"]}
    has_ports = ports <= {(port.port, port.protocol) for port in found.spec.ports}
    return has_ports and asked == (found.spec.type, found.spec.selector, found.spec.publish_not_ready_addresses)


def _objects_exist(server: Server, network: Network, around: Surroundings) -> bool:
    needs = (network.has_service, around.service), (network.ingress(server.key.name, server.id), around.ingress)
    return all(_is_ours(server, found) for wanted, found in needs if wanted)


def _is_ours(server: Server, found: Object | None) -> bool:
    """By its owner's name, so that one left by an earlier pod is taken over with its ports."""
    owner = found.metadata.controller if found else None
    ours = (POD.name, server.key.name), (WHOLE_SET.name, server.fleet.owner.metadata.name)
    return owner is not None and (owner.kind, owner.name) in ours


def _keep(
    server: Server,
    kind: Kind[Any],
    found: Object | None,
    wanted: Json | None,
    hash_key: str,
    owners: list[Json],
    *,
    drifted: bool = False,
) -> list[Action]:
    if found and not _is_ours(server, found):
        message = f"the {kind.name} {server.key.name} belongs to someone else, and is left alone"
        return [Event(WHOLE_SET, server.fleet.owner, "Warning", "NameTaken", message)] if wanted else []
    if found and found.metadata.deletion_timestamp:
        return []
    if wanted is None:
        return [Delete(kind, found)] if found and hash_key in found.metadata.annotations else []
    annotations = wanted["metadata"].get("annotations", {})
    if found and any(found.metadata.annotations.get(key) != annotations.get(key) for key in _FOR_LIFE):
        return [Delete(kind, found)]
    hashed = fingerprint([wanted, owners])
    if found and found.metadata.annotations.get(hash_key) == hashed and not drifted:
        return []
    about = {
        "labels": {keys.OWNER: server.fleet.owner.metadata.name},
        "annotations": annotations | {hash_key: hashed},
        "ownerReferences": owners,
    }
    return [Confirm(kind, server.key, found), Apply(kind, server.key, {"metadata": about, "spec": wanted["spec"]})]
