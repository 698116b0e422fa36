"""Prefers nodes that already have the pod's images, the more so the more nodes have them."""

from collections.abc import Hashable

import numpy as np

from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import MAX_SCORE, Plugin, Reach
from trimtab.scheduling.shape import Shape

_LEAST = 23 * 2**20
_MOST_PER_CONTAINER = 1000 * 2**20


class ImageLocality(Plugin):
    reach = Reach.NODE

    def reads(self, pod: Shape) -> Hashable:
        return tuple([container.image for container in pod.spec.containers + pod.spec.init_containers])

    def score(self, pod: Shape, nodes: Nodes) -> Ints | int:
        inventory, containers = nodes.inventory, pod.spec.containers + pod.spec.init_containers
        images = inventory.images
        found = [images[name] for container in containers if (name := _tagged(container.image)) in images]
        if not found:
            return 0
        present = np.zeros(len(inventory), np.int64)
        for size, rows in found:
            present[rows] += int(size * (len(rows) / len(inventory)))
        most = _MOST_PER_CONTAINER * len(containers)
        present.clip(_LEAST, most, out=present)
        return MAX_SCORE * (nodes.pick(present) - _LEAST) // (most - _LEAST)


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
