"""The contention service."""

from dataclasses import dataclass

from prometheus_client import Gauge

from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import Key
from trimtab.capacity.solver import Policy
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.runtime.service import Service
from trimtab.runtime.settings import ServiceSettings
from trimtab.runtime.telemetry import log, tracer
from trimtab_contention.plan import grant
from trimtab_contention.role import ROLE

_FULL_NODES = Gauge("trimtab_nodes_full", "Nodes of this replica whose pods want more CPU than there is.")


@dataclass(frozen=True, kw_only=True)
class Settings(ServiceSettings):
    solver: Policy = "proportional"
    """How a full node is shared: in proportion to what each pod wants, or to the highest pod priority first."""


async def main(*, settings: Settings = Settings()) -> None:
    """Fit each node's proposals into the room that it has."""
    service = Service(ROLE, settings)
    proposals = service.board(PROPOSED)
    pods = service.cache[POD]
    pods_on = pods.index(lambda pod: [pod.spec.node_name])
    full: set[str] = set()

    async def reconcile(name: str) -> None:
        full.discard(name)
        proposal, node = proposals.get(name), service.cache[NODE].get(Key("", name))
        if proposal is None or node is None or any(stub.node == name for stub in pods.stubs.values()):
            return
        with tracer.start_as_current_span("grant", proposals.trace_of(name), attributes={"k8s.node.name": name}):
            granted = grant(proposal, node, pods_on[name], settings.solver)
            if any(entry.shortfall and not entry.preview for entry in granted.entries):
                full.add(name)
            if granted.pool and granted.pool.problem and service.problems.is_new((name, granted.pool.problem)):
                log.warning("node is short of CPU", node=name, cause=granted.pool.problem)
            await service.bus.publish(GRANTED, (name,), granted)

    nodes = service.controller("grant", reconcile, keys=proposals.nodes)
    proposals.on_change(nodes.add)
    _FULL_NODES.set_function(lambda: sum(nodes.may_write(name) and bool(proposals.get(name)) for name in full))
    await service.run()
