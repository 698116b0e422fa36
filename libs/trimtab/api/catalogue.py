"""Every kind that the watcher publishes, and every definition that trimtab installs."""

from typing import Any

from trimtab.api import kinds, pause, sla_definitions, workload_size
from trimtab.api.game import kinds as game
from trimtab.api.horizontal import kinds as horizontal
from trimtab.api.kinds import Kind
from trimtab.api.placement import EVICTION_BANS
from trimtab.api.pod import MIRROR_ANNOTATION

# A Job matters only for the pods that it has yet to create, and in a live cluster its controller sees to those.
MIRRORED = tuple(kind for kind in kinds.SCHEDULING if kind is not kinds.JOB)

WATCHED: tuple[Kind[Any], ...] = (
    *(*MIRRORED, kinds.HPA, kinds.VPA, kinds.SLA, kinds.POD_SCALE, kinds.PROBE_FAILURE, workload_size.WORKLOAD_SIZE),
    *horizontal.WATCHED,
    *game.WATCHED,
)

DEFINITIONS = (
    *sla_definitions.DEFINITIONS,
    workload_size.DEFINITION,
    *horizontal.DEFINITIONS,
    *game.DEFINITIONS,
    *pause.DEFINITIONS,
)

# The prefixes of the annotations that go on the bus. Others can hold anything: last-applied-configuration holds
# the whole manifest, `env` included.
ANNOTATIONS = (
    *("trimtab.io/", MIRROR_ANNOTATION, *EVICTION_BANS),
    *("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/", "storageclass.kubernetes.io/"),
    *horizontal.ANNOTATIONS,
    *game.ANNOTATIONS,
)
