"""Bugs to plant in a copy of the services, to show that the checker can fail."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
_SOURCES = ("libs", "services")


class Bug(NamedTuple):
    name: str
    breaks: str  # the invariant
    file: str
    right: str
    wrong: str


BUGS = (
    Bug(
        "uncounted-pod",
        "pool",
        "libs/trimtab/capacity/accounting.py",
        "    for pod in pods:\n        for resource in RESOURCES:",
        "    for pod in list(pods)[1:]:\n        for resource in RESOURCES:",
    ),
    Bug(
        "unfenced-allocation",
        "match",
        "services/trimtab_gameserver/allocation/grant.py",
        "seen.preconditions()",
        "seen.preconditions(fenced=False)",
    ),
    Bug(
        "unprotected-by-default",
        "match",
        "services/trimtab_gameserver/fleet/fleet.py",
        "return bool(states) and ",
        'return states != ("Allocated",) and ',
    ),
    Bug(
        "recovery-releases",
        "match",
        "services/trimtab_gameserver/qualities/occupancy.py",
        "return asked_before == ALLOCATED or",
        "return asked_before is not None or",
    ),
    Bug(
        "unbounded-count",
        "bounds",
        "services/trimtab_horizontal/autoscaler/plan.py",
        "return min(max(replicas, spec.min_replicas), spec.max_replicas)",
        "return max(replicas, spec.min_replicas)",
    ),
    Bug(
        "silence-is-idleness",
        "stale data",
        "services/trimtab_collector/sampling.py",
        "sample, problem = None, str(error)",
        'from trimtab.runtime import clock; sample, problem = Sample(clock.now(), 1, 0, 0), ""',
    ),
)


def plant(bug: Bug, folder: Path) -> str:
    """Returns the import path of the copy."""
    for source in _SOURCES:
        shutil.copytree(ROOT / source, folder / source)
    before, after = (folder / bug.file).read_text().split(bug.right)
    (folder / bug.file).write_text(before + bug.wrong + after)
    return os.pathsep.join(str(folder / source) for source in _SOURCES)
