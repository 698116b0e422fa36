"""Selectors and pod affinity terms in a hashable form, so that equal ones share their counts."""

from collections.abc import Hashable, Iterator, Mapping
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from trimtab.api.pod import Affinity, AffinityTerm
from trimtab.api.selector import LabelSelector, Requirement

# Something that a pod carries and can be looked up by: a label, its namespace, a port, a claim, a term.
Tag = Hashable

NO_AFFINITY = Affinity()


def namespace_tag(namespace: str) -> Tag:
    return ("", namespace)  # no label has an empty key


class Selector(Struct, frozen=True, cache_hash=True):
    labels: tuple[tuple[str, str], ...] = ()
    others: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, *selectors: LabelSelector) -> "Selector":
        """Matches what all of these match."""
        labels = {pair for selector in selectors for pair in selector.match_labels.items()}
        others = []
        for requirement in (each for selector in selectors for each in selector.match_expressions):
            if requirement.operator == "In" and len(requirement.values) == 1:
                labels.add((requirement.key, requirement.values[0]))
            else:
                others.append(requirement)
        return cls(tuple(sorted(labels)), tuple(others))

    @property
    def empty(self) -> bool:
        return not self.labels and not self.others

    def matches(self, labels: Mapping[str, str]) -> bool:
        for key, value in self.labels:
            if labels.get(key) != value:
                return False
        return not self.others or all(requirement.matches(labels) for requirement in self.others)


class Force(StrEnum):
    REQUIRES = "requires"
    FORBIDS = "forbids"
    PREFERS = "prefers"  # with a negative weight, avoids


class Term(Struct, frozen=True, cache_hash=True):
    force: Force
    weight: int
    topology_key: str
    selector: Selector | None  # None matches no pod
    namespaces: frozenset[str]
    namespace_selector: Selector | None

    def needs(self) -> tuple[Tag, ...]:
        """Tags that every matching pod carries."""
        labels = self.selector.labels if self.selector else ()
        if len(self.namespaces) == 1 and self.namespace_selector is None:
            return (*labels, *map(namespace_tag, self.namespaces))
        return labels

    def covers(self, namespace: str, labels: Mapping[str, str]) -> bool:
        selector = self.namespace_selector
        return namespace in self.namespaces or (selector is not None and selector.matches(labels))


@lru_cache(maxsize=4096)
def _interned(term: Term) -> Term:
    """Equal terms that are one object compare at once."""
    return term


def terms_of(affinity: Affinity, namespace: str) -> Iterator[Term]:
    def compiled(term: AffinityTerm, force: Force, weight: int = 0) -> Term:
        pods, spaces = (Selector.of(each) if each else None for each in (term.label_selector, term.namespace_selector))
        namespaces = term.namespaces or (() if spaces else (namespace,))
        return _interned(Term(force, weight, term.topology_key, pods, frozenset(namespaces), spaces))

    sides = (affinity.pod_affinity, Force.REQUIRES, 1), (affinity.pod_anti_affinity, Force.FORBIDS, -1)
    for rules, force, sign in sides:
        for term in rules.required:
            yield compiled(term, force)
        for weighted in rules.preferred:
            yield compiled(weighted.pod_affinity_term, Force.PREFERS, sign * weighted.weight)
