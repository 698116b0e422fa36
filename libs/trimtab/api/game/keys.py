"""The labels and annotations of a fleet. Games read them through the downward API, so they never change."""

GAME = "game.kruise.io/"
SYNC = "gs-sync/"  # copied from a GameServer to its pod
OURS = "trimtab.io/"

OWNER = GAME + "owner-gss"

# Labels of a pod
STATE = GAME + "gs-state"
OPS_STATE = GAME + "gs-opsState"
UPDATE_PRIORITY = GAME + "gs-update-priority"
DELETE_PRIORITY = GAME + "gs-delete-priority"
NETWORK_DISABLED = GAME + "network-disabled"
UPDATE_BLOCKER = GAME + "inplace-update-not-ready-blocker"
POD_NAME = "statefulset.kubernetes.io/pod-name"
POD_INDEX = "apps.kubernetes.io/pod-index"
REVISION = "controller-revision-hash"
LIFECYCLE = "lifecycle.apps.kruise.io/state"
PROTECTED = OURS + "protected"

# Annotations of a pod
LIFECYCLE_TIME = "lifecycle.apps.kruise.io/timestamp"
STATE_TIME = GAME + "state-last-changed-time"
OPS_STATE_TIME = GAME + "opsState-last-changed-time"
UPDATING_CONTAINERS = GAME + "gs-updating-containers"
NETWORK_TYPE = GAME + "network-type"
NETWORK_CONF = GAME + "network-conf"
NETWORK_STATUS = GAME + "network-status"
UPDATE_STATE = "apps.kruise.io/inplace-update-state"
MATCH = OURS + "match"
SDK_CONTAINER = OURS + "sdk-container"  # the game's, in a pod that has the SDK's sidecar
OVERFLOW = OURS + "overflow"
OVERRIDDEN_IMAGES = OURS + "overridden-images"

# Readiness gates
UPDATE_GATE = "InPlaceUpdateReady"
HOOK_GATE = "KruisePodReady"
SDK_GATE = OURS + "sdk-ready"

# Labels of a GameServer
NODE_NAME = GAME + "node-name"
DELETING = GAME + "gs-deleting"
ALLOCATION_ID = OURS + "allocation-id"

# Annotations of a GameServer
TEMPLATE_HASH = GAME + "gsTemplate-metadata-hash"
POD_UID = OURS + "pod-uid"
UPDATING = OURS + "updating"
ALLOCATED_AT = OURS + "allocated-at"
CONFIRM_BY = OURS + "confirm-by"
ALLOCATION_KEYS = OURS + "allocation-keys"
MAINTAINED_BY = OURS + "maintained-by"  # who set Maintaining during a match
BACKFILLS = OURS + "backfills"
BACKFILLED_AT = OURS + "backfilled-at"
SEEDED = OURS + "seeded"  # a hash of the set's counters and lists, when it was given them
MATCH_OVER = OURS + "match-over"  # ends a match whatever the opsState, unless that is Allocated
SDK_RECORD = OURS + "sdk"
FENCED_FOR = OURS + "fenced-for"

# Annotations of a set
RESERVED_IDS = GAME + "reserve-ids"
MANAGED_IDS = OURS + "managed-ids"
SURGE_IDS = OURS + "surge-ids"
IMPLICIT_IDS = OURS + "implicit-ids"
APPLIED_REPLICAS = OURS + "applied-replicas"  # what a manifest last gave it, to tell a revert from a change

# Of what a set or a pod owns
PROBES_HASH = GAME + "ppm-hash"
SERVICE_HASH = GAME + "svc-hash"
INGRESS_HASH = GAME + "ingress-hash"
BALANCER = OURS + "balancer"
BALANCER_CLASS = OURS + "balancer-class"  # as asked for, since a cloud's webhook may fill in the field
DISABLED_SELECTOR = GAME + "svc-selector-disabled"
