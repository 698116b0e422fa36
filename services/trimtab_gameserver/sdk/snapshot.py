"""A server in Agones' terms."""

from trimtab.api.core import Node
from trimtab.api.game import keys
from trimtab.api.game.match import in_match
from trimtab.api.game.server import GameServer
from trimtab.api.pod import Pod
from trimtab.messages.sdk import NamedPort, SdkState, SdkView, Snapshot, TypedAddress
from trimtab_gameserver.networks.upkeep import node_address, stored_status
from trimtab_gameserver.sdk.record import game_container, record_of, sdk_state

_FLEET, _LAST_ALLOCATED = "agones.dev/fleet", "agones.dev/last-allocated"


def snapshot_of(game: GameServer, pod: Pod, node: Node | None) -> Snapshot:
    about, record = game.metadata, record_of(game, pod)
    state, (address, ports) = sdk_state(game, pod, record), _endpoint(pod, node)
    annotations = {key: value for key, value in about.annotations.items() if not key.startswith(keys.OURS)}
    if in_match(game, pod) and (allocated_at := last_allocated(game)):
        annotations[_LAST_ALLOCATED] = allocated_at
    addresses = [TypedAddress(each.type, each.address) for each in (node.status.addresses if node else ())]
    addresses += [TypedAddress("PodIP", each.ip) for each in pod.status.pod_ips]
    assert about.creation_timestamp
    view = SdkView(
        about.name,
        about.namespace,
        about.uid,
        about.creation_timestamp,
        about.resource_version,
        about.generation,
        deleted_at=pod.metadata.deletion_timestamp,
        labels={_FLEET: about.labels.get(keys.OWNER, "")} | about.labels,
        annotations=annotations,
        state=state,
        reserved_until=record.reserved_until if state is SdkState.RESERVED else None,
        address=address,
        addresses=tuple(addresses),
        ports=ports,
        counters=game.spec.counters,
        lists=game.spec.lists,
    )
    status = pod.container_status(game_container(pod))
    return Snapshot(
        view,
        int(about.resource_version),
        int(pod.metadata.resource_version),
        reachable=bool(address),
        game_started_at=status.state.running.started_at if status and status.state.running else None,
        sidecar=record.sidecar,
        applied=record.applied,
    )


def last_allocated(game: GameServer) -> str | None:
    """By its change, a game that hosts several sessions learns of each new one."""
    return game.metadata.annotations.get(keys.BACKFILLED_AT) or game.metadata.annotations.get(keys.ALLOCATED_AT)


def _endpoint(pod: Pod, node: Node | None) -> tuple[str, tuple[NamedPort, ...]]:
    """Where players connect. Games look a port up by its name, so it has the one that the template gives it."""
    declared = [port for container in pod.spec.containers for port in container.ports]
    if keys.NETWORK_TYPE not in pod.metadata.annotations:
        if on_host := tuple(NamedPort(port.name, port.host_port) for port in declared if port.host_port):
            return node_address(node), on_host
        return pod.status.pod_ip, tuple(NamedPort(port.name, port.container_port) for port in declared)

    network = stored_status(pod)
    if not network.external_addresses:
        return "", ()
    names = {(port.container_port, port.protocol): port.name for port in declared if port.name}
    inside = {(port.name, port.protocol): port.port for each in network.internal_addresses for port in each.ports}
    ports = []
    for port in (port for each in network.external_addresses for port in each.ports):
        target = inside.get((port.name, port.protocol), port.port)
        if isinstance(port.port, int) and isinstance(target, int):
            ports.append(NamedPort(names.get((target, port.protocol), port.name), port.port))
    first = network.external_addresses[0]
    return first.ip or first.end_point, tuple(dict.fromkeys(ports))
