"""Creating a server's pod, or taking over one that is already running."""

import copy

from trimtab.api import size_requests
from trimtab.api.game import keys
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.kinds import POD
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab_gameserver.actions import Action, Create, Event, Patch, owned_by
from trimtab_gameserver.fleet.fleet import Lifecycle, Server
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.sdk import sidecar
from trimtab_gameserver.server import overrides
from trimtab_gameserver.server.claims import claim_name, claim_templates, missing_claims
from trimtab_gameserver.server.hooks import is_armed
from trimtab_gameserver.server.mirror import mirrored
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import stamp


def create_pod(server: Server, around: Surroundings) -> list[Action]:
    if server.named_pod is not None or (revision := server.fleet.orders.get(server.id)) is None:
        return []
    about = server.named_game and server.named_game.metadata
    if about and (server.game is None or keys.POD_UID in about.annotations or keys.ALLOCATION_ID in about.labels):
        return []  # the last pod's GameServer has yet to be deleted or released
    if any(claim.metadata.deletion_timestamp for claim in around.claims.values()):
        return []
    return [*missing_claims(server, around), Create(POD, server.key, pod_manifest(server, revision, around))]


def pod_manifest(server: Server, revision: Revision, around: Surroundings) -> Json:
    owner = server.fleet.owner
    own_labels, own_annotations = mirrored(server, revision, around)
    labels = {**revision.labels, **own_labels, keys.REVISION: revision.name}
    armed = is_armed(owner.spec.lifecycle.pre_normal, {k: v for k, v in labels.items() if v}, revision.finalizers)
    labels[keys.LIFECYCLE] = Lifecycle.NORMAL if armed else Lifecycle.PREPARING_NORMAL
    annotations = {
        **revision.annotations,
        **own_annotations,
        keys.LIFECYCLE_TIME: stamp(around.now),
        keys.SDK_CONTAINER: revision.game_container if revision.content.sdk_server else None,
        keys.OVERRIDDEN_IMAGES: ",".join(sorted(overrides.overridden_images(server, revision))) or None,
        size_requests.OVERRIDE: size_requests.override(overrides.overridden_sizes(server, revision)),
    }
    about = {
        "labels": {key: value for key, value in labels.items() if value is not None},
        "annotations": {key: value for key, value in annotations.items() if value is not None},
        "finalizers": revision.finalizers,
        "ownerReferences": owned_by(WHOLE_SET, owner),
    }
    return {"metadata": about, "spec": _pod_spec(server, revision, around)}


def _pod_spec(server: Server, revision: Revision, around: Surroundings) -> Json:
    owner, hooks = server.fleet.owner, server.fleet.spec.lifecycle
    spec = copy.deepcopy(revision.content.spec)
    spec |= {"hostname": server.key.name, "subdomain": owner.spec.service_name or owner.metadata.name}

    unready_in_hooks = any(hook and hook.mark_pod_not_ready for hook in (hooks.pre_delete, hooks.in_place_update))
    gates = [gate["conditionType"] for gate in spec.get("readinessGates", [])]
    gates += [keys.UPDATE_GATE, *[keys.HOOK_GATE] * unready_in_hooks]
    if sdk := revision.content.sdk_server:
        sidecar.inject(spec, sdk, revision.containers, around.sidecars)
        gates.append(keys.SDK_GATE)
    spec["readinessGates"] = [{"conditionType": gate} for gate in dict.fromkeys(gates)]

    if claims := {template.metadata.name: claim_name(template, server) for template in claim_templates(owner)}:
        spec["volumes"] = [volume for volume in spec.get("volumes", []) if volume["name"] not in claims]
        spec["volumes"] += [{"name": name, "persistentVolumeClaim": {"claimName": claims[name]}} for name in claims]

    images, sizes = overrides.images_of(server, revision), overrides.overridden_sizes(server, revision)
    for container in spec["containers"]:
        container["image"] = images[container["name"]]
        if size := sizes.get(container["name"]):
            resources = container.setdefault("resources", {})
            resources["requests"] = resources.get("requests", {}) | size.requests
            resources["limits"] = resources.get("limits", {}) | size.limits
    if revision.network:
        revision.network.prepare(spec, around.take_ports)
    return spec


def adopt_pod(server: Server, _: Surroundings) -> list[Action]:
    """A pod that bears the set's label and has no owner is taken over as it runs. Any other is never touched."""
    fleet, pod = server.fleet, server.named_pod
    if pod is None or server.pod or fleet.update is None or fleet.stall:
        return []
    if not server.adoptable:
        message = f"the pod {server.key.name} belongs to someone else; id {server.id} waits for the name"
        return [Event(WHOLE_SET, fleet.owner, "Warning", "NameTaken", message)] if server.managed else []
    about: Json = {"ownerReferences": owned_by(WHOLE_SET, fleet.owner)}
    if pod.metadata.labels.get(keys.REVISION) not in fleet.revisions and _runs(pod, server, fleet.update):
        about["labels"] = {keys.REVISION: fleet.update.name}
    message = f"took over the running pod {server.key.name}"
    return [Patch(POD, pod, {"metadata": about}), Event(WHOLE_SET, fleet.owner, "Normal", "Adopted", message)]


def _runs(pod: Pod, server: Server, revision: Revision) -> bool:
    """Another controller's revision hashes mean nothing to us, so the images have to tell."""
    return overrides.images_of(server, revision).items() <= {c.name: c.image for c in pod.spec.containers}.items()
