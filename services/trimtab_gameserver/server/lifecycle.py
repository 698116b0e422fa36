"""Moves a pod through its hooks to its deletion or its update. Each move is stored on the pod."""

from datetime import datetime, timedelta

from msgspec import field
from msgspec.structs import replace

from trimtab.api import size_requests
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.kinds import POD
from trimtab.api.meta import Model, Time
from trimtab.api.pod import Pod
from trimtab.api.size import RESOURCES
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import Action, Changes, Confirm, Delete, Patch, WakeAt, differences, metadata
from trimtab_gameserver.fleet.fleet import Lifecycle, Server
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.fleet.rollout import fits_in_place
from trimtab_gameserver.server import matches, overrides
from trimtab_gameserver.server.hooks import holds, is_armed, moved_to, update_hook
from trimtab_gameserver.server.mirror import change_events
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import canonical, read_json


class _Before(Model, frozen=True):
    image_id: str = field(default="", name="imageID")
    container_id: str = field(default="", name="containerID")


class _UpdateState(Model, frozen=True):
    revision: str = ""
    update_timestamp: Time | None = None
    last_container_statuses: dict[str, _Before] = {}
    unready_timestamp: Time | None = None  # when the grace period began


def advance(server: Server, around: Surroundings) -> list[Action]:
    pod, now = server.pod, around.now
    if pod is None or not server.present:
        return []
    if server.fleet.stall:
        return _settle(server, pod, now) if server.managed else []
    if not server.managed and server.protected:
        return _settle(server, pod, now)
    if not server.managed:
        return _delete(server, pod, now) if server.fenced or server.game is None else []
    if (update := _due_update(server)) is None:
        return _settle(server, pod, now)
    policy = server.fleet.rolling.pod_update_policy
    if policy != "ReCreate" and fits_in_place(server, update):
        return _update_in_place(server, pod, update, now)
    return _settle(server, pod, now) if policy == "InPlaceOnly" else _delete(server, pod, now)


def delete_finished(server: Server, _: Surroundings) -> list[Action]:
    pod, game = server.pod, server.game
    if pod is None or not pod.finished or pod.metadata.deletion_timestamp or server.fleet.stall:
        return []
    unsaid = differences({keys.STATE: server.state.value}, pod.metadata.labels)  # it may have failed a moment ago
    why = verdicts.on_server(server, "remove", "Finished", f"its pod is deleted: it has ended as {pod.status.phase}")
    events = change_events(game, pod, unsaid) if game else []
    if game and server.in_match:
        events.append(matches.lost(game, f"its match is over: its pod has ended as {pod.status.phase}"))
    return [Delete(POD, pod, why), *events]


def clear_mark(server: Server, _: Surroundings) -> list[Action]:
    """Once the update has ended or is called off, the server can be allocated again."""
    game, pod = server.game, server.pod
    if game is None or not server.marked_for or pod is None or not server.present:
        return []
    update = _due_update(server)
    if update and (server.fleet.rolling.pod_update_policy != "InPlaceOnly" or fits_in_place(server, update)):
        return []
    if server.lifecycle in (Lifecycle.UPDATING, Lifecycle.PREPARING_UPDATE) or _resize_will_restart(pod):
        return []
    cleared = Patch(GAME_SERVER, game, metadata(annotations={keys.UPDATING: None}))
    if server.marked_for == server.revision_name:
        return [cleared]
    # A deletion or an update may be on its way, and fails on a new version of the pod.
    return [Patch(POD, pod, metadata(annotations={keys.FENCED_FOR: game.metadata.resource_version})), cleared]


def _due_update(server: Server) -> Revision | None:
    update = server.fleet.update
    if update is None or server.fleet.stall or server.fleet.spec.update_strategy.type == "OnDelete":
        return None
    return update if server.marked_for == update.name != server.revision_name and not server.protected else None


def _delete(server: Server, pod: Pod, now: datetime) -> list[Action]:
    if not holds(server.fleet.spec.lifecycle.pre_delete, pod):
        return [
            Confirm(GAME_SERVER, server.key, server.named_game, unchanged=True),
            Delete(POD, pod, verdicts.on_removal(server)),
        ]
    return [] if server.lifecycle == Lifecycle.PREPARING_DELETE else [moved_to(Lifecycle.PREPARING_DELETE, pod, now)]


def _settle(server: Server, pod: Pod, now: datetime) -> list[Action]:
    """Nothing is due, so head for Normal."""
    labels, finalizers = pod.metadata.labels, pod.metadata.finalizers
    rearmed = Lifecycle.NORMAL if is_armed(update_hook(server), labels, finalizers) else Lifecycle.UPDATED
    match server.lifecycle:
        case Lifecycle.NORMAL:
            return []
        case Lifecycle.PREPARING_NORMAL if not is_armed(server.fleet.spec.lifecycle.pre_normal, labels, finalizers):
            return []
        case Lifecycle.UPDATING if not _restarted(server, pod):
            return []
        case Lifecycle.UPDATING | Lifecycle.UPDATED | Lifecycle.PREPARING_UPDATE:
            return [] if rearmed == server.lifecycle else [moved_to(rearmed, pod, now)]
    return [moved_to(Lifecycle.NORMAL, pod, now)]


def _update_in_place(server: Server, pod: Pod, update: Revision, now: datetime) -> list[Action]:
    old = server.fleet.revisions[server.revision_name]
    before, after = overrides.images_of(server, old), overrides.images_of(server, update)
    images = {name: image for name, image in after.items() if image != before[name]}
    names = {keys.UPDATING_CONTAINERS: ",".join(images)}
    state, underway = _state_of(pod), server.lifecycle == Lifecycle.UPDATING

    if not underway and holds(update_hook(server), pod):
        waiting = server.lifecycle == Lifecycle.PREPARING_UPDATE and names.items() <= pod.metadata.annotations.items()
        return [] if waiting else [moved_to(Lifecycle.PREPARING_UPDATE, pod, now, names)]
    confirm = Confirm(GAME_SERVER, server.key, server.game, unchanged=True)
    if images or underway:
        if not underway or state.revision != update.name or state.update_timestamp is None:
            started = _UpdateState(update.name, now, _statuses(pod, images))
            return [confirm, moved_to(Lifecycle.UPDATING, pod, now, names | {keys.UPDATE_STATE: canonical(started)})]
        if _may_still_get_traffic(pod):
            return []
        if grace := timedelta(seconds=server.fleet.rolling.in_place_update_strategy.grace_period_seconds):
            # The Ready condition's own time is by the node's clock, and may be long before the API server heard of it.
            if state.unready_timestamp is None:
                unready = replace(state, unready_timestamp=now)
                return [Patch(POD, pod, metadata(annotations={keys.UPDATE_STATE: canonical(unready)}))]
            if now < state.unready_timestamp + grace:
                return [WakeAt(state.unready_timestamp + grace)]
        state = replace(state, last_container_statuses=_statuses(pod, images))

    labels = {**_changes(old.labels, update.labels), keys.REVISION: update.name}
    annotations = dict(_changes(old.annotations, update.annotations))
    resized = overrides.resized_between(server, old, update)
    annotations[size_requests.OVERRIDE] = overrides.size_request(server, pod, update, resized)
    if underway:
        annotations[keys.UPDATE_STATE] = canonical(state)
    why = verdicts.on_server(server, "update", "InPlace", f"updated in place to the revision {update.name}")
    return [confirm, Patch(POD, pod, metadata(labels, annotations) | overrides.image_changes(images), why=why)]


def _may_still_get_traffic(pod: Pod) -> bool:
    """Whether the gate, or the kubelet after it, has yet to make the pod unready. An adopted pod may have no gate."""
    if all(each.condition_type != keys.UPDATE_GATE for each in pod.spec.readiness_gates):
        return False
    gate = pod.condition(keys.UPDATE_GATE)
    return pod.ready_since is not None or (gate is not None and gate.status == "True")


def _state_of(pod: Pod) -> _UpdateState:
    return read_json(pod.metadata.annotations.get(keys.UPDATE_STATE), _UpdateState) or _UpdateState()


def _statuses(pod: Pod, images: dict[str, str]) -> dict[str, _Before]:
    """The containers that have to restart, as they are now."""
    statuses = {}
    for name, image in images.items():
        status = pod.container_status(name)
        # After a quick rollback the kubelet may never have left this image, and then it restarts nothing.
        if status and not (status.state.running and f"/{status.image}".endswith(f"/{image}")):
            statuses[name] = _Before(status.image_id, status.container_id)
    return statuses


def _restarted(server: Server, pod: Pod) -> bool:
    """Two tags can share a digest, so a new container counts as well as a new image."""
    if (state := _state_of(pod)).revision != server.revision_name:
        return True  # it was called off before any image changed

    def is_new(name: str, before: _Before) -> bool:
        if (status := pod.container_status(name)) is None:
            return pod.container(name) is None
        return status.image_id not in ("", before.image_id) or status.container_id not in ("", before.container_id)

    return all(is_new(name, before) for name, before in state.last_container_statuses.items())


def _resize_will_restart(pod: Pod) -> bool:
    restarts = any(each.restarts_on_resize(resource) for each in pod.spec.containers for resource in RESOURCES)
    return restarts and size_requests.progress(pod).state is size_requests.State.WAITING


def _changes(old: dict[str, str], new: dict[str, str]) -> Changes:
    """Keys that are synced reach the pod by way of its GameServer."""
    return {key: new.get(key) for key in old | new if old.get(key) != new.get(key) and not key.startswith(keys.SYNC)}
