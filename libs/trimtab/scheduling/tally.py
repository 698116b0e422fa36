"""A tally is a sum over the pods of each node. It is how every plugin sees the pods that are placed.

The state keeps a column for each tally in use and updates it at every placement. Because a tally is a plain sum, the
effect of taking pods away or adding more is known without doing it, for all nodes at once. Preemption and `fit`
rest on that.
"""

from msgspec import Struct

from trimtab.scheduling.shape import Shape
from trimtab.scheduling.terms import Selector, Tag, namespace_tag


class Tally(Struct, frozen=True, cache_hash=True):
    def needs(self) -> tuple[Tag, ...]:
        """Tags without which a pod weighs nothing."""
        return ()

    def weigh(self, pod: Shape) -> int:
        raise NotImplementedError


class PodCount(Tally, frozen=True):
    def weigh(self, pod: Shape) -> int:
        return 1


class Requested(Tally, frozen=True):
    resource: str

    def weigh(self, pod: Shape) -> int:
        return pod.requests.get(self.resource, 0)


class Scored(Tally, frozen=True):
    """CPU or memory, with a default for containers that request none."""

    resource: str

    def weigh(self, pod: Shape) -> int:
        return pod.scored_placed[self.resource]


class Matching(Tally, frozen=True):
    selector: Selector
    namespaces: frozenset[str] | None  # None for all
    with_terminating: bool = True

    def needs(self) -> tuple[Tag, ...]:
        if self.namespaces is not None and len(self.namespaces) == 1:
            return (*self.selector.labels, *map(namespace_tag, self.namespaces))
        return self.selector.labels

    def weigh(self, pod: Shape) -> int:
        return (
            (self.namespaces is None or pod.namespace in self.namespaces)
            and (self.with_terminating or not pod.terminating)
            and self.selector.matches(pod.labels)
        )


class Carrying(Tally, frozen=True):
    tag: Tag

    def needs(self) -> tuple[Tag, ...]:
        return (self.tag,)

    def weigh(self, pod: Shape) -> int:
        return self.tag in pod.tags


class Nothing(Carrying, frozen=True):
    """What a missing selector counts."""

    tag: Tag = "carried by no pod"
