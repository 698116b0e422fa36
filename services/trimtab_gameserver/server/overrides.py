"""A server's own images and sizes, which win over its revision's."""

from collections.abc import Mapping

from trimtab.api import quantity, size_requests
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import GameServer, Override
from trimtab.api.kinds import POD
from trimtab.api.meta import Model
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.api.size import RESOURCES, Requirements, ResourceList
from trimtab_gameserver.actions import Action, Confirm, Event, Patch, differences, metadata
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import read_json

Sizes = dict[str, Requirements]


def overridden_images(server: Server, revision: Revision) -> dict[str, str]:
    return {each.name: each.image for each in _given(server) if each.name in revision.containers and each.image}


def images_of(server: Server, revision: Revision) -> dict[str, str]:
    return {name: each.image for name, each in revision.containers.items()} | overridden_images(server, revision)


def overridden_sizes(server: Server, revision: Revision) -> Sizes:
    """The values that an override names, and a request that follows an overridden limit."""
    sizes = {}
    for each in _given(server):
        if each.name in revision.containers and not _flaw(each, revision):
            merged, named = revision.size_of(each.name, each.resources), each.resources
            changed = _changed(revision.size_of(each.name), merged)
            sizes[each.name] = Requirements(changed.requests | named.requests, named.limits)
    return {name: size for name, size in sizes.items() if size.requests or size.limits}


def resized_between(server: Server, old: Revision, new: Revision) -> Sizes:
    """The values that an in-place update changes."""
    own = overridden_sizes(server, new)
    sizes = {
        name: _changed(old.size_of(name, own.get(name)), new.size_of(name, own.get(name))) for name in new.containers
    }
    return {name: size for name, size in sizes.items() if size.requests or size.limits}


def size_request(server: Server, pod: Pod, revision: Revision, more: Sizes | None = None) -> str | None:
    """The annotation for the resizer. A revision's value leaves it once the pod has it, or an SLA would be shut out."""
    own, sizes = overridden_sizes(server, revision), {}
    before = read_json(pod.metadata.annotations.get(size_requests.OVERRIDE), _Request)
    for name in revision.containers:
        if (container := pod.container(name)) is None:
            continue
        asked = [each[name] for each in (before.containers if before else {}, more or {}) if name in each]
        lacking, pinned = _changed(container.resources, revision.size_of(name)), own.get(name, Requirements())
        requests = {key: value for key, value in lacking.requests.items() if any(key in a.requests for a in asked)}
        limits = {key: value for key, value in lacking.limits.items() if any(key in a.limits for a in asked)}
        sizes[name] = Requirements(requests | pinned.requests, limits | pinned.limits)
    return size_requests.override(sizes)


def image_changes(images: Mapping[str, str]) -> Json:
    containers = [{"name": name, "image": image} for name, image in images.items()]
    return {"spec": {"containers": containers}} if containers else {}


def apply_images(server: Server, _: Surroundings) -> list[Action]:
    """At once, outside the update budget. The pod records which are overridden, so that clearing one restores it."""
    pod, revision = server.pod, server.revision
    if not (pod and revision and server.game and server.present):
        return []
    overridden, wanted = overridden_images(server, revision), images_of(server, revision)
    concerned = {*overridden, *pod.metadata.annotations.get(keys.OVERRIDDEN_IMAGES, "").split(",")}
    stale = [
        each.name for each in pod.spec.containers if each.name in concerned and each.image != wanted.get(each.name)
    ]
    if stale and _must_not_restart(server):
        return [_deferred(server.game, f"the image of {stale[0]}")]
    record = differences({keys.OVERRIDDEN_IMAGES: ",".join(sorted(overridden)) or None}, pod.metadata.annotations)
    body = metadata(annotations=record) | image_changes({name: wanted[name] for name in stale if name in wanted})
    confirm = [Confirm(GAME_SERVER, server.key, server.game, unchanged=True)] if stale else []
    return [*confirm, Patch(POD, pod, body)] if body else []


def apply_sizes(server: Server, _: Surroundings) -> list[Action]:
    pod, revision, game = server.pod, server.revision, server.game
    if not (pod and revision and game and server.present):
        return []
    if not game.spec.containers and size_requests.OVERRIDE not in pod.metadata.annotations:
        return []
    complaints = [
        ("InvalidOverride", f"spec.containers[{index}]: {flaw}")
        for index, each in enumerate(game.spec.containers)
        if (flaw := _flaw(each, revision))
    ]
    if (own := overridden_sizes(server, revision)) and (objection := size_requests.objection(pod, own)):
        complaints.append(("ResizeRefused", f"spec.containers: the running pod cannot take this size: {objection}"))
    actions: list[Action] = [Event(GAME_SERVER, game, "Warning", *complaint) for complaint in complaints]
    request = size_request(server, pod, revision)
    if change := differences({size_requests.OVERRIDE: request}, pod.metadata.annotations):
        if _must_not_restart(server) and (name := _restarted_by(request, pod)):
            return [*actions, _deferred(game, f"the size of {name}")]
        actions.append(Patch(POD, pod, metadata(annotations=change)))
    return actions


class _Request(Model, frozen=True):
    containers: Sizes = {}


def _must_not_restart(server: Server) -> bool:
    return server.in_match and server.protected


def _deferred(game: GameServer, what: str) -> Event:
    message = f"spec.containers: {what} changes after the match, since that restarts the container"
    return Event(GAME_SERVER, game, "Normal", "OverrideDeferred", message)


def _restarted_by(request: str | None, pod: Pod) -> str:
    """A container whose resizePolicy would restart it for this request; empty if there is none."""
    for name, size in (read_json(request, _Request) or _Request()).containers.items():
        if container := pod.container(name):
            changed = _changed(container.resources, size)
            if any(container.restarts_on_resize(resource) for resource in changed.requests | changed.limits):
                return name
    return ""


def _given(server: Server) -> tuple[Override, ...]:
    return server.game.spec.containers if server.game else ()


def _changed(old: Requirements, new: Requirements) -> Requirements:
    def changed(before: ResourceList, after: ResourceList) -> ResourceList:
        return {k: v for k, v in after.items() if k not in before or quantity.parse(before[k]) != quantity.parse(v)}

    return Requirements(changed(old.requests, new.requests), changed(old.limits, new.limits))


def _flaw(override: Override, revision: Revision) -> str:
    """Why its resources are ignored. The API server would refuse every new pod with them."""
    if override.name not in revision.containers:
        return f"the template has no container {override.name[:63]!r}"
    for resource, amount in (*override.resources.requests.items(), *override.resources.limits.items()):
        if resource not in RESOURCES:
            return f"only cpu and memory can be overridden, not {resource[:63]}"
        try:
            if quantity.parse(amount) <= 0:
                return f"{resource} must be above 0"
        except ValueError as error:
            return str(error)
    size = revision.size_of(override.name, override.resources).size
    above = [resource for resource in RESOURCES if 0 < size[resource].limit < size[resource].request]
    return f"the {above[0]} request would be above its limit" if above else ""
