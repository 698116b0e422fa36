"""The contention service."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from prometheus_client import Gauge

from trimtab.api import size_requests
from trimtab.api.core import Node
from trimtab.api.kinds import LIMIT_RANGE, NAMESPACE, NODE, POD, RESOURCE_QUOTA
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.capacity.accounting import beside_stubs
from trimtab.capacity.size_story import verdict_on
from trimtab.capacity.solver import Policy
from trimtab.capacity.stand_ins import despite_faults
from trimtab.messages.decisions import Reference
from trimtab.messages.narration import GRANT
from trimtab.messages.nodescales import GRANTED, PROPOSED, NodeScales
from trimtab.runtime import clock
from trimtab.runtime.service import Service
from trimtab.runtime.settings import ServiceSettings
from trimtab.runtime.telemetry import log, tracer
from trimtab_contention import verdicts
from trimtab_contention.plan import grant
from trimtab_contention.requests import NamespaceRules
from trimtab_contention.role import ROLE

_FULL_NODES = Gauge("trimtab_nodes_full", "Nodes of this replica whose pods want more CPU than there is.")
_JITTER = 0.1  # of a share, which is not news
_UNTIL_CAUGHT_UP = 0.25  # seconds; reading a share of the stream takes about as long
_PERIOD = 5  # seconds between two answers to a request, on a node that has no proposals to set the pace


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    solver: Policy = "fair"
    """How a full node is shared: evenly, within a namespace in proportion to the asks, or by pod priority."""


async def main(*, settings: Settings = Settings()) -> None:
    """Fit each node's proposals into the room that it has."""
    service = Service(ROLE, settings)
    proposals = service.node_scales(PROPOSED)
    pods = service.cache[POD]
    pods_on = pods.index(lambda pod: [pod.spec.node_name])
    asking_on = pods.index(lambda pod: [pod.spec.node_name] if size_requests.asks(pod) and pod.running else [])
    full: set[str] = set()
    answered: set[str] = set()  # nodes whose last message held a request, and so needs a successor

    def constraints(namespace: str) -> NamespaceRules:
        ranges, quotas = service.cache[LIMIT_RANGE].in_namespace, service.cache[RESOURCE_QUOTA].in_namespace
        return NamespaceRules(ranges[namespace], quotas[namespace], service.cache[NAMESPACE].get(Key("", namespace)))

    def readable_grant(proposal: NodeScales, node: Node, among: Sequence[Pod]) -> NodeScales:
        """It is read back, since one figure out of range would void the node's whole message for its readers."""
        return GRANTED.decode(msgspec.json.encode(grant(proposal, node, among, settings.solver, constraints)))

    async def reconcile(name: str) -> float | None:
        full.discard(name)
        proposal, node = proposals.get(name), service.cache[NODE].get(Key("", name))
        if proposal is None and not proposals.caught_up:  # a grant now would drop the entries of a stored proposal
            return _UNTIL_CAUGHT_UP
        if (node := beside_stubs(node, pods.stubs.values())) is None:
            return None
        share_among = partial(readable_grant, proposal or NodeScales(name, clock.now(), _PERIOD), node)
        granted = despite_faults(share_among, pods_on[name], partial(service.faults.blame, POD))
        if not (proposal or granted.requests or name in answered):
            return None
        if any(entry.shortfall and not entry.preview for entry in granted.entries):
            full.add(name)
        if proposal and granted.pool and granted.pool.problem and service.problems.is_new((name, granted.pool.problem)):
            log.warning("node is short of CPU", node=name, cause=granted.pool.problem)
        with tracer.start_as_current_span("grant", proposals.trace_of(name), attributes={"k8s.node.name": name}):
            await service.bus.publish(GRANTED, (name,), granted)
            explain(granted)
        (answered.add if granted.requests else answered.discard)(name)
        return _PERIOD if granted.requests else None

    def explain(granted: NodeScales) -> None:
        """A pod that gets what it wants needs no word from us."""
        journal = service.journal
        if granted.pool and granted.entries:
            journal.stance(verdicts.on_node(granted, granted.pool))
        for entry in granted.entries:
            if entry.shortfall and (pod := pods.get(entry.key)):
                with service.faults.guard(POD, pod):
                    journal.stance(verdict_on(pod, entry, GRANT), tolerance=_JITTER)
            else:
                journal.lapse(Reference(POD.name, entry.namespace, entry.pod), GRANT, entry.part)
        for request in granted.requests:
            if request.refusal and (pod := pods.get(request.key)):
                journal.stance(verdicts.on_refusal(pod, request))

    def on_pod(pod: Pod) -> None:
        if size_requests.asks(pod) and pod.running:
            nodes.add(pod.spec.node_name, after=0.05)  # a fleet is annotated many pods at a time

    nodes = service.controller("grant", reconcile, keys=lambda: {*proposals.nodes(), *map(str, asking_on.values())})
    proposals.on_change(nodes.add)
    pods.on_change(on_pod)
    _FULL_NODES.set_function(lambda: sum(nodes.may_write(name) and bool(proposals.get(name)) for name in full))
    await service.run()
