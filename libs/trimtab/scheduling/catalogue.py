"""The objects that scheduling reads besides nodes and pods. A simulation changes none of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from trimtab.api.core import Service
from trimtab.api.meta import Key
from trimtab.api.policy import PodDisruptionBudget
from trimtab.api.selector import LabelSelector
from trimtab.api.storage import CsiDriver, CsiNode, CsiStorageCapacity, StorageClass, VolumeAttachment
from trimtab.scheduling.indexes import TagIndex
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.terms import Selector, namespace_tag


@dataclass(frozen=True)
class Catalogue:
    namespaces: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # their labels
    services: Sequence[Service] = ()
    owners: Mapping[tuple[str, Key], LabelSelector] = field(default_factory=dict)  # by kind and key
    budgets: Sequence[PodDisruptionBudget] = ()
    storage_classes: Mapping[str, StorageClass] = field(default_factory=dict)
    csi_nodes: Mapping[str, CsiNode] = field(default_factory=dict)
    csi_drivers: Mapping[str, CsiDriver] = field(default_factory=dict)
    capacities: Sequence[CsiStorageCapacity] = ()
    attachments: Sequence[VolumeAttachment] = ()

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        return {**self.namespaces.get(name, {}), "kubernetes.io/metadata.name": name}

    def siblings_of(self, pod: Shape) -> Selector:
        """What the pod's Services and its owner all select. Default spreading counts those pods."""
        services = (self.services[index] for index in self._service_index.candidates(pod.tags))
        selectors = [
            LabelSelector(service.spec.selector)
            for service in services
            if service.metadata.namespace == pod.namespace and service.selects(pod.labels)
        ]
        if pod.owner and (owner := self.owners.get((pod.owner.kind, Key(pod.namespace, pod.owner.name)))):
            selectors.append(owner)
        return Selector.of(*selectors)

    def budgets_of(self, pod: Shape) -> list[PodDisruptionBudget]:
        budgets = (self.budgets[index] for index in sorted(self._budget_index.candidates(pod.tags)))
        return [
            budget
            for budget in budgets
            if budget.metadata.namespace == pod.namespace
            and budget.spec.selector
            and budget.spec.selector.matches(pod.labels)
        ]

    @cached_property
    def _service_index(self) -> TagIndex[int]:
        index: TagIndex[int] = TagIndex()
        for position, service in enumerate(self.services):
            index.add(position, (*service.spec.selector.items(), namespace_tag(service.metadata.namespace)))
        return index

    @cached_property
    def _budget_index(self) -> TagIndex[int]:
        index: TagIndex[int] = TagIndex()
        for position, budget in enumerate(self.budgets):
            labels = budget.spec.selector.match_labels if budget.spec.selector else {}
            index.add(position, (*labels.items(), namespace_tag(budget.metadata.namespace)))
        return index
