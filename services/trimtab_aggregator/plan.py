"""Adds rollups to what a WorkloadSize holds."""

from collections.abc import Iterable

from msgspec.structs import replace

from trimtab.api.workload_size import ContainerSize
from trimtab.sizing.checkpoint import join


def with_rollups(stored: Iterable[ContainerSize], added: Iterable[ContainerSize]) -> tuple[ContainerSize, ...]:
    """What was learned adds up. The report beside it is that of the last rollup that had something to add."""
    containers = {each.name: each for each in stored}
    for new in added:
        if (old := containers.get(new.name)) is None:
            containers[new.name] = new
        elif (learned := join(old.learned, new.learned)) != old.learned or new.reason != old.reason:
            containers[new.name] = replace(new, learned=learned)
    return tuple(containers[name] for name in sorted(containers))
