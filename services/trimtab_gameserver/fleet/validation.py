"""The rules that a CRD cannot hold, since they look into the template or across lists."""

from collections.abc import Iterable

from trimtab.api.game.ids import Ids
from trimtab.api.game.server_set import GameServerSet, SetSpec
from trimtab.api.names import LABEL_LIMIT
from trimtab.errors import InputError
from trimtab_gameserver.fleet import demand
from trimtab_gameserver.fleet.fleet import Server, Stall
from trimtab_gameserver.fleet.revision import Content, Revision
from trimtab_gameserver.fleet.scaling import reserved_ids
from trimtab_gameserver.networks.registry import UnsupportedNetworkError
from trimtab_gameserver.server.claims import claim_templates


def wanted_revision(owner: GameServerSet) -> Revision | Stall:
    try:
        revision = Revision.of(owner.metadata.name, Content.of(owner))
        _check_ids(owner)
        claim_templates(owner)
        _check_places(owner.spec)
        if owner.spec.autoscaling:
            demand.check(owner.spec, owner.spec.autoscaling)
        for index, quality in enumerate(owner.spec.service_qualities):
            if quality.container_name and quality.container_name not in revision.containers:
                cause = f"the template has no container {quality.container_name[:63]!r}"
                raise InputError(f"spec.serviceQualities[{index}].containerName", cause)
    except UnsupportedNetworkError as error:
        return Stall("UnsupportedNetwork", str(error))
    except InputError as error:
        return Stall("InvalidSpec", str(error))
    return revision


def awaited_handover(servers: Iterable[Server]) -> Stall | None:
    """While Kruise's StatefulSet owns the pods, OpenKruise Game may be running them."""
    for server in servers:
        controller = server.named_pod.metadata.controller if server.named_pod and not server.pod else None
        name = server.fleet.owner.metadata.name
        if controller and controller.api_version.startswith("apps.kruise.io/") and controller.name == name:
            command = f"kubectl delete statefulsets.apps.kruise.io {name} --cascade=orphan"
            return Stall("OwnedByKruise", f"Kruise still owns the pods; stop OpenKruise Game, then run: {command}")
    return None


def _check_ids(owner: GameServerSet) -> None:
    """A server's name is also its host name."""
    digits = min(LABEL_LIMIT - len(owner.metadata.name) - 1, 18)
    if (Ids(((0, 10**digits - 1),)) - reserved_ids(owner)).size < owner.spec.replicas:
        raise InputError("spec.reserveGameServerIds", "it leaves too few ids that fit in a name")


def _check_places(spec: SetSpec) -> None:
    for name, counter in spec.counters.items():
        if counter.count > counter.capacity:
            raise InputError(f"spec.counters[{name[:80]}]", f"its count is above its capacity of {counter.capacity}")
    for name, found in spec.lists.items():
        if len(set(found.values)) < found.count:
            raise InputError(f"spec.lists[{name[:80]}]", "a value is there twice")
        if found.count > found.capacity:
            raise InputError(f"spec.lists[{name[:80]}]", f"it has more values than its capacity of {found.capacity}")
