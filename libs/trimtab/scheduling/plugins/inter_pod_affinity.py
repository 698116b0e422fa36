"""Draws pods to others or keeps them apart, by their own terms and by those of the pods already placed."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from trimtab.scheduling.inventory import Ints, Inventory, Mask, Topology
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import MAX_SCORE, Arguments, Plugin, Quota, Rejection
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.tally import Matching, Nothing, Tally
from trimtab.scheduling.terms import Force, Tag, Term


class InterPodAffinityArgs(Arguments, frozen=True):
    hard_pod_affinity_weight: Annotated[int, Meta(ge=0, le=100)] = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class _Holding(Tally, frozen=True):
    term: Term

    def needs(self) -> tuple[Tag, ...]:
        return (self.term,)

    def weigh(self, pod: Shape) -> int:
        return pod.terms.count(self.term)


class _MatchingAll(Tally, frozen=True):
    tallies: tuple[Tally, ...]

    def needs(self) -> tuple[Tag, ...]:
        return tuple(tag for tally in self.tallies for tag in tally.needs())

    def weigh(self, pod: Shape) -> int:
        return all(tally.weigh(pod) for tally in self.tallies)


class _Rule(NamedTuple):
    term: Term
    pods: Tally
    topology: Topology


class InterPodAffinity(Plugin):
    Args = InterPodAffinityArgs
    args: InterPodAffinityArgs

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        rejections = []
        if pod.terms:
            own = _own_rules(pod, nodes.inventory)
            if required := own[Force.REQUIRES]:
                rejections.append(Rejection(_alone(required, pod, nodes), _REASONS[0], unresolvable=True))
            rejections += [Rejection(_near(rule, nodes), _REASONS[1]) for rule in own[Force.FORBIDS]]
        for rule in _rules_of_others(pod, nodes, Force.FORBIDS):
            rejections.append(Rejection(_near(rule, nodes), _REASONS[2]))
        return rejections or None

    def score(self, pod: Shape, nodes: Nodes) -> Ints | None:
        own = _own_rules(pod, nodes.inventory)[Force.PREFERS] if pod.terms else []
        if not own and self.args.ignore_preferred_terms_of_existing_pods:
            return None
        scores = None
        for term, pods, topology in (*own, *_rules_of_others(pod, nodes, Force.PREFERS, Force.REQUIRES)):
            weight = self.args.hard_pod_affinity_weight if term.force is Force.REQUIRES else term.weight
            if weight and np.count_nonzero(nodes.state.sums(pods, topology)):
                pull = nodes.around(pods, topology) * weight
                scores = pull if scores is None else scores + pull
        return scores

    def normalize(self, scores: Ints) -> Ints:
        least, most = int(scores.min()), int(scores.max())
        return (MAX_SCORE * ((scores - least) / max(most - least, 1))).astype(np.int64)

    def quotas(self, pod: Shape, nodes: Nodes) -> list[Quota]:
        """Once one replica is placed, required affinity admits the same nodes for all that follow."""
        allowed = nodes.inventory.filled(True)
        for rejection in self.filter(pod, nodes) or ():
            allowed &= ~rejection.nodes
        return [
            Quota(allowed, rule.topology, rule.topology.zeros(), skew=1, from_zero=True)
            for rule in _own_rules(pod, nodes.inventory)[Force.FORBIDS]
            if rule.pods.weigh(pod)
        ]


_REASONS = (
    "node(s) didn't match pod affinity rules",
    "node(s) didn't match pod anti-affinity rules",
    "node(s) didn't satisfy existing pods anti-affinity rules",
)


def _near(rule: _Rule, nodes: Nodes) -> Mask:
    return nodes.around(rule.pods, rule.topology).astype(np.bool_)


def _alone(rules: list[_Rule], pod: Shape, nodes: Nodes) -> Mask:
    """The nodes that fail the required affinity terms."""
    companions = _MatchingAll(tuple(rule.pods for rule in rules))
    labelled, accompanied = np.ones(len(nodes), np.bool_), np.ones(len(nodes), np.bool_)
    for rule in rules:
        labelled &= nodes.pick(rule.topology.inside)
        accompanied &= nodes.around(companions, rule.topology) > 0
    if companions.weigh(pod):
        # The first of a group that wants to be together may go anywhere.
        anywhere = sum(int(nodes.state.sums(companions, rule.topology).sum()) for rule in rules)
        shift = nodes.shift(companions)
        accompanied |= (anywhere if shift is None else anywhere + shift * len(rules)) == 0
    return ~(labelled & accompanied)


def _own_rules(pod: Shape, inventory: Inventory) -> dict[Force, list[_Rule]]:
    def compile_all() -> dict[Force, list[_Rule]]:
        rules: dict[Force, list[_Rule]] = {force: [] for force in Force}
        for term in pod.terms:
            rules[term.force].append(
                _Rule(term, _matched_by(term, pod, inventory), inventory.topology(term.topology_key))
            )
        return rules

    return inventory.memo((InterPodAffinity, pod.kin), compile_all)


def _matched_by(term: Term, pod: Shape, inventory: Inventory) -> Tally:
    if term.selector is None:
        return Nothing()
    if term.namespace_selector is None:
        return Matching(term.selector, term.namespaces)
    if term.namespace_selector.empty:
        return Matching(term.selector, None)
    catalogue = inventory.catalogue
    names = {*catalogue.namespaces, *term.namespaces, pod.namespace}
    return Matching(
        term.selector, frozenset(name for name in names if term.covers(name, catalogue.namespace_labels(name)))
    )


def _rules_of_others(pod: Shape, nodes: Nodes, *forces: Force) -> Iterator[_Rule]:
    for term in nodes.state.terms_near(pod):
        if term.force in forces and term.selector and term.selector.matches(pod.labels):
            inventory = nodes.inventory
            if term.covers(pod.namespace, inventory.catalogue.namespace_labels(pod.namespace)):
                yield _Rule(term, _Holding(term), inventory.topology(term.topology_key))
