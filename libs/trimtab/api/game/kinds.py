"""OpenKruise Game's kinds, and what the watcher publishes for their sake."""

from typing import Any

from trimtab.api.crd import Definition, column
from trimtab.api.game import keys
from trimtab.api.game.quality import PodProbeMarker
from trimtab.api.game.server import GameServer
from trimtab.api.game.server_set import SET_RULES, GameServerSet, SetSummary
from trimtab.api.kinds import Kind
from trimtab.api.meta import Object

_GAME = "game.kruise.io/v1alpha1"

GAME_SERVER_SET = Kind("GameServerSet", _GAME, "gameserversets", SetSummary)
WHOLE_SET = Kind("GameServerSet", _GAME, "gameserversets", GameServerSet)  # for reading by name
GAME_SERVER = Kind("GameServer", _GAME, "gameservers", GameServer)
POD_PROBE_MARKER = Kind("PodProbeMarker", "apps.kruise.io/v1alpha1", "podprobemarkers", PodProbeMarker)
INGRESS = Kind("Ingress", "networking.k8s.io/v1", "ingresses", Object)
CONTROLLER_REVISION = Kind("ControllerRevision", "apps/v1", "controllerrevisions", Object)
TOKEN_REVIEW = Kind("TokenReview", "authentication.k8s.io/v1", "tokenreviews", Object, namespaced=False)

WATCHED: tuple[Kind[Any], ...] = (GAME_SERVER_SET, GAME_SERVER, POD_PROBE_MARKER, INGRESS)
ANNOTATIONS = (keys.GAME, keys.SYNC, keys.LIFECYCLE_TIME, keys.UPDATE_STATE)

DEFINITIONS = (
    Definition(
        GAME_SERVER_SET,
        whole=GameServerSet,
        short_names=("gss",),
        additions=("protectedOpsStates", "autoscaling"),
        status_subresource=True,
        scale_subresource=True,
        rules=SET_RULES,
        columns=(
            column("Desired", ".spec.replicas", "integer"),
            column("Current", ".status.currentReplicas", "integer"),
            column("Updated", ".status.updatedReplicas", "integer"),
            column("Ready", ".status.readyReplicas", "integer"),
            column("Maintaining", ".status.maintainingReplicas", "integer"),
            column("WaitToBeDeleted", ".status.waitToBeDeletedReplicas", "integer"),
            column("PreDelete", ".status.preDeleteReplicas", "integer"),
            column("Allocated", ".status.allocatedReplicas", "integer", wide=True),
            column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
        ),
    ),
    Definition(
        GAME_SERVER,
        short_names=("gs",),
        adds_to_spec=False,
        status_subresource=True,
        columns=(
            column("State", ".status.currentState"),
            column("OpsState", ".spec.opsState"),
            column("DP", ".status.deletionPriority"),
            column("UP", ".status.updatePriority"),
        ),
    ),
)
