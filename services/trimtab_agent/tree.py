"""Finds the containers in a cgroup tree.

Their paths depend on the cgroup driver, the runtime, the pod's QoS class and the kubelet's own root. So no path is
built: the tree is walked, and a folder is known by the container's ID in its name.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trimtab.errors import InputError

_DEEPEST = 12
_POD = re.compile(r"(^|-)pod[0-9a-zA-Z_-]+(\.slice)?$")
# It leaves out crio-conmon-<id>, which is CRI-O's monitor.
_CONTAINER = re.compile(r"(?:cri-containerd-|crio-|docker-)?(?P<id>[0-9a-f]{10,64})(?P<scope>\.scope)?")
# containerd on cgroupfs under a kubelet on systemd puts a container outside its pod's folder.
_STRAY = re.compile(r".+\.slice:cri-containerd:(?P<id>[0-9a-f]{10,64})")


class Tree(NamedTuple):
    """Where each controller is mounted. On cgroup v2 that is one place."""

    version: int
    cpu: str
    cpuacct: str
    memory: str
    pressure: str  # on v1, the v2 tree that some hosts mount beside it


class Place(NamedTuple):
    """Paths below a controller's root."""

    container: str
    pod: str  # the folder above it


def tree_at(root: Path) -> Tree:
    if (root / "cgroup.controllers").exists():
        return Tree(2, *[str(root)] * 4)
    mounts = {name: str(folder) for folder in sorted(root.glob("*/")) for name in folder.name.split(",")}
    if not {"cpu", "cpuacct"} <= mounts.keys():
        raise InputError("--cgroup-root", f"{root} is not a cgroup tree", "mount the node's /sys/fs/cgroup there")
    return Tree(1, mounts["cpu"], mounts["cpuacct"], str(root / "memory"), str(root / "unified"))


def find_containers(tree: Tree) -> dict[str, Place]:
    """By ID."""
    return dict(_walk(tree.cpu, "", _DEEPEST))


def subgroup_of(tree: Tree, place: Place) -> str | None:
    """crun puts a container's processes one level down, and either level may hold its limits."""
    if tree.version == 1:
        return None
    below = _folders(f"{tree.cpu}/{place.container}")
    if "container" in below:
        return f"{place.container}/container"
    return f"{place.container}/{below[0]}" if len(below) == 1 else None


def _walk(root: str, folder: str, depth: int) -> Iterator[tuple[str, Place]]:
    is_pod = _POD.search(os.path.basename(folder))  # noqa: PTH119
    for name in _folders(f"{root}/{folder}"):
        path = f"{folder}/{name}".lstrip("/")
        if found := (is_pod and _CONTAINER.fullmatch(name)):
            if found["scope"] or not folder.endswith(".slice"):  # CRI-O leaves an empty twin with no suffix
                yield found["id"], Place(path, folder)
        elif found := _STRAY.fullmatch(name):
            yield found["id"], Place(path, folder)
        elif depth:
            yield from _walk(root, path, depth - 1)


def _folders(path: str) -> list[str]:
    try:
        with os.scandir(path) as entries:
            return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:  # it has just been removed, or is closed to us
        return []
