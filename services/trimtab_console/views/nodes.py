"""Who holds each node's CPU, and who is short of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trimtab.api.core import Node
from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import find_condition
from trimtab.api.pod import Pod
from trimtab.api.size import amount_of
from trimtab.capacity.accounting import footprint
from trimtab.capacity.stand_ins import stand_ins_on
from trimtab.capacity.totals import worst_binding
from trimtab.messages.decisions import workload_of
from trimtab.messages.nodescales import NodeScales
from trimtab.runtime.cache import Cache
from trimtab.runtime.tokens import Access
from trimtab_console.views.view import Page, View, Window

_HOLDERS_NAMED = 5


class Holder(View, frozen=True):
    name: str  # NAMESPACE/WORKLOAD; empty for all the rest
    cores: float
    shortfall: float


class NodeRow(View, frozen=True):
    name: str
    state: str  # Ready, NotReady or Cordoned
    cores: float
    held: float
    shortfall: float
    pods: int
    holders: list[Holder]
    problem: str


class Nodes(View, frozen=True):
    cores: float
    held: float
    shortfall: float
    short: int  # nodes
    tiles: list[tuple[str, float, bool]]  # every node, by name: its share that is held, and whether a pod is short
    nodes: Page[NodeRow]


class Tenant(View, frozen=True):
    namespace: str
    name: str
    sla: str  # the first of `slas`
    slas: list[str]
    cores: float
    memory: int
    shortfall: float
    binding: str


class NodeDetail(View, frozen=True):
    node: NodeRow
    pods: Page[Tenant]


class _Load(NamedTuple):
    node: Node
    cpu: int
    held: int
    shortfall: int

    @property
    def share(self) -> float:
        return self.held / self.cpu if self.cpu else 0


class Holdings:
    """A caller with some namespaces sees the nodes of its own pods, and the other pods there only as a sum."""

    def __init__(self, cache: Cache, grant_of: Callable[[str], NodeScales | None]) -> None:
        self._cache, self._grant_of = cache, grant_of
        self._pods = cache[POD].index(lambda pod: [] if pod.finished else [pod.spec.node_name])
        self._held = Counter[str]()  # kept current, since adding up a whole cluster's pods takes too long for a request
        cache[POD].on_put(self._account)

    def sees(self, access: Access, node: str) -> bool:
        return access.namespaces is None or any(access.allows(pod.metadata.namespace) for pod in self._pods[node])

    def summary(self, access: Access, window: Window) -> Nodes:
        nodes = (node for node in self._cache[NODE] if self.sees(access, node.metadata.name))
        loads = sorted((self._load(node, access) for node in nodes), key=lambda load: load.node.metadata.name)
        neediest = sorted(loads, key=lambda load: (not load.shortfall, -round(load.share, 1)))
        page = window.on(neediest, lambda load: load.node.metadata.name)
        return Nodes(
            cores=sum(load.cpu for load in loads) / 1000,
            held=sum(load.held for load in loads) / 1000,
            shortfall=sum(load.shortfall for load in loads) / 1000,
            short=sum(load.shortfall > 0 for load in loads),
            tiles=[(load.node.metadata.name, round(load.share, 2), load.shortfall > 0) for load in loads],
            nodes=page.showing(lambda load: self._row(load, access)),
        )

    def detail(self, node: Node, access: Access, window: Window) -> NodeDetail:
        tenants = [tenant for _, tenant in self._tenants(node, access)]
        tenants.sort(key=lambda each: (not each.shortfall, each.namespace, each.name))
        page = window.on(tenants, lambda each: f"{each.namespace}/{each.name} {each.binding}")
        return NodeDetail(self._row(self._load(node, access), access), page)

    def _account(self, old: Pod | None, new: Pod | None) -> None:
        for pod, sign in ((old, -1), (new, 1)):
            if pod:
                self._held[node := pod.spec.node_name] += sign * footprint(pod, "cpu")
                if not self._held[node]:
                    del self._held[node]

    def _load(self, node: Node, access: Access) -> _Load:
        entries = scales.entries if (scales := self._grant_of(node.metadata.name)) else ()
        shortfall = sum(entry.shortfall for entry in entries if access.allows(entry.namespace))
        held = self._held[node.metadata.name] + sum(footprint(pod, "cpu") for pod in self._stand_ins(node))
        return _Load(node, amount_of(node.status.allocatable, "cpu"), held, shortfall)

    def _stand_ins(self, node: Node) -> list[Pod]:
        return [pod for pod in stand_ins_on(node.metadata.name, self._cache[POD].stubs) if not pod.finished]

    def _tenants(self, node: Node, access: Access) -> list[tuple[Pod, Tenant]]:
        scales = self._grant_of(node.metadata.name)
        by_pod = defaultdict(list)
        for entry in scales.entries if scales else ():
            by_pod[entry.uid].append(entry)

        def tenant(pod: Pod) -> Tenant:
            entries = by_pod[pod.metadata.uid]
            slas = sorted({entry.sla for entry in entries})
            return Tenant(
                namespace=pod.key.namespace,
                name=pod.key.name,
                sla=min(slas, default=""),
                slas=slas,
                cores=footprint(pod, "cpu") / 1000,
                memory=footprint(pod, "memory"),
                shortfall=sum(entry.shortfall for entry in entries) / 1000,
                binding=worst_binding(entries),
            )

        pods = (*self._pods[node.metadata.name], *self._stand_ins(node))
        return [(pod, tenant(pod)) for pod in pods if access.allows(pod.metadata.namespace)]

    def _row(self, load: _Load, access: Access) -> NodeRow:
        node, tenants = load.node, self._tenants(load.node, access)
        scales = self._grant_of(node.metadata.name)
        ready = find_condition(node.status.conditions, "Ready")
        working = "Cordoned" if node.spec.unschedulable else "Ready"
        return NodeRow(
            name=node.metadata.name,
            state=working if ready and ready.status == "True" else "NotReady",
            cores=load.cpu / 1000,
            held=load.held / 1000,
            shortfall=load.shortfall / 1000,
            pods=len(self._pods[node.metadata.name]) + len(self._stand_ins(node)),
            holders=self._holders(tenants, load.held / 1000),
            problem=scales.pool.problem if scales and scales.pool and access.namespaces is None else "",
        )

    def _holders(self, tenants: Sequence[tuple[Pod, Tenant]], held: float) -> list[Holder]:
        by_workload: dict[str, Holder] = {}
        for pod, tenant in tenants:
            name = f"{tenant.namespace}/{(workload_of(pod) or tenant).name}"
            so_far = by_workload.get(name, Holder(name, 0, 0))
            by_workload[name] = Holder(name, so_far.cores + tenant.cores, so_far.shortfall + tenant.shortfall)
        named = sorted(by_workload.values(), key=lambda each: (-each.shortfall, -each.cores))[:_HOLDERS_NAMED]
        rest = round(held - sum(each.cores for each in named), 3)
        return sorted(named, key=lambda each: each.name) + [Holder("", rest, 0)] * (rest > 0)
