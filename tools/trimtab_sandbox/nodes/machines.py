"""The nodes as machines: each shares its cores among its pods, and tells its kubelet what became of them."""

from collections import defaultdict
from collections.abc import Callable

from trimtab.api.core import Node
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.api.size import amount_of
from trimtab_sandbox.nodes.application import Application
from trimtab_sandbox.nodes.applications import Applications
from trimtab_sandbox.nodes.informer import Informer
from trimtab_sandbox.nodes.pod_events import PodEvents
from trimtab_workload.cpu import cores_available
from trimtab_workload.model import Outcome


class Machines:
    def __init__(
        self, nodes: Informer[Node], apps: Applications, events: PodEvents, on_status_change: Callable[[Pod], None]
    ) -> None:
        self._nodes, self._apps, self._events, self._on_status_change = nodes, apps, events, on_status_change

    def step(self, now: float) -> dict[Application, Outcome]:
        """Returns the outcome of every pod that is not idle."""
        busy: defaultdict[str, list[Application]] = defaultdict(list)
        for app in self._apps:
            if app.idle:
                app.rest(now)
            else:
                busy[app.pod.spec.node_name].append(app)
        outcomes = {}
        for node, apps in busy.items():
            shares = cores_available(self._cores_of(node), [app.claim() for app in apps])
            for app, cores in zip(apps, shares, strict=True):
                outcomes[app] = app.step(now, cores)
                self._report(app)
        return outcomes

    def _cores_of(self, name: str) -> float:
        """The pods of a Node that was deleted keep their requests until they are collected."""
        node = self._nodes.get(Key("", name))
        return amount_of(node.status.allocatable, "cpu") / 1000 if node else 0

    def _report(self, app: Application) -> None:
        for change in app.take_changes():
            for failure in change.failures:
                self._events.probe_failed(app.pod, change.container, failure)
            if change.backing_off:
                self._events.backing_off(app.pod, change.container)
            if change.status_changed:
                self._on_status_change(app.pod)
