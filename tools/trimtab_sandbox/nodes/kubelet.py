"""Plays the kubelet of every node. All its state is in the pods' status, so it can be killed at any time."""

import time
from collections import defaultdict

import msgspec

from trimtab.api.core import Node
from trimtab.api.crd import Json
from trimtab.api.kinds import NODE, POD
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube, ignoring
from trimtab.runtime import clock
from trimtab.runtime.queue import WorkQueue
from trimtab.runtime.telemetry import log
from trimtab_sandbox import manifests
from trimtab_sandbox.nodes import pod_status
from trimtab_sandbox.nodes.applications import Applications
from trimtab_sandbox.nodes.informer import Informer
from trimtab_sandbox.nodes.probed_pod import PROBED_POD
from trimtab_sandbox.nodes.traits import Trait, traits_of


class Kubelet:
    def __init__(
        self, kube: Kube, nodes: Informer[Node], pods: Informer[Pod], apps: Applications, delay: float, port: int
    ) -> None:
        """`delay` is the time between admitting a resize and reporting it as applied. `port` serves `exec`."""
        self._kube, self._nodes, self._pods, self._apps, self._delay = kube, nodes, pods, apps, delay
        self._pods_on = pods.index(lambda pod: [pod.spec.node_name])
        self._port = port
        self._due: defaultdict[str, set[Key]] = defaultdict(set)
        self._admitted_at: dict[str, float] = {}
        self._announced: set[str] = set()
        self._queue = WorkQueue(self._sync)
        pods.on_change(self.sync_soon)
        nodes.on_change(lambda node: self._queue.add(node.key.name))

    def sync_soon(self, pod: Pod) -> None:
        if pod.spec.node_name:
            self._due[pod.spec.node_name].add(pod.key)
            self._queue.add(pod.spec.node_name)

    async def _sync(self, name: str) -> float | None:
        await self._pods.listed.wait()
        if (node := self._nodes.get(Key("", name))) is None:
            return None
        failed, changed = False, self._due.pop(name, set())
        # A resize that is under way or deferred depends on time and on its neighbours too.
        due = [pod for pod in self._pods_on[name] if pod.key in changed or pod_status.is_resizing(pod)]
        for key in [None, *(pod.key for pod in sorted(due, key=_precedence))]:
            try:
                with ignoring(404, 409):  # the watch will bring the newer version
                    if key is None:
                        await self._announce(node)
                    elif pod := self._pods.get(key):
                        await self._sync_pod(pod, node)
            except (UnavailableError, ValueError) as error:
                log.warning("sync failed", node=name, pod=str(key), cause=str(error))
                failed = True
                self._due[name] |= changed
        return 1 if failed else self._delay / 2 if any(map(pod_status.is_applying, self._pods_on[name])) else None

    async def _announce(self, node: Node) -> None:
        if node.metadata.uid not in self._announced:
            ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": clock.now()}
            resources = manifests.node(node.key.name)["status"]["allocatable"] | node.status.allocatable
            version = msgspec.json.decode(await self._kube.request("GET", "/version"))
            status: Json = {
                "conditions": [ready],
                "nodeInfo": {"kubeletVersion": f"v{version['major']}.{version['minor']}.0-virtual"},
                "allocatable": resources,
                "daemonEndpoints": {"kubeletEndpoint": {"Port": self._port}},
            }
            if not node.status.addresses:
                status["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]
            body = {"metadata": {"resourceVersion": node.metadata.resource_version}, "status": status}
            self._nodes.advance(await self._kube.patch(NODE, node.key, body, "status"))
            self._announced.add(node.metadata.uid)

    async def _sync_pod(self, pod: Pod, node: Node) -> None:
        if pod.metadata.deletion_timestamp:
            self._admitted_at.pop(pod.metadata.uid, None)
            await self._kube.delete(POD, pod, grace_seconds=0)
        elif not pod.finished and (status := await self._next_status(pod, node)):
            body = {"metadata": {"resourceVersion": pod.metadata.resource_version}, "status": status}
            written = await self._kube.patch(PROBED_POD, pod.key, body, "status")
            if self._pods.get(pod.key):
                self._pods.advance(written)

    async def _next_status(self, pod: Pod, node: Node) -> Json | None:
        now, uid, neighbours = clock.now().replace(microsecond=0), pod.metadata.uid, self._pods_on[node.key.name]
        if pod.status.phase != "Running":
            if refused := pod_status.refusal(pod, node, neighbours):
                return pod_status.rejected(refused)
            address = await self._apps.start(pod)
            return pod_status.started(pod, address, self._apps.models(pod), now)
        if (address := await self._apps.start(pod)) != pod.status.pod_ip:
            return pod_status.addressed(address)
        models = self._apps.models(pod)
        if change := pod_status.lifecycle(pod, models, now):
            return change
        traits = traits_of(node)
        if not pod_status.wants_resize(pod, traits):
            self._admitted_at.pop(uid, None)
            return pod_status.upkeep(pod, models, traits, now)
        if not pod_status.is_applying(pod):
            self._admitted_at[uid] = time.monotonic()
            return pod_status.admission(pod, pod_status.resize_refusal(pod, node, neighbours, traits), models, now)
        if Trait.STUCK not in traits and time.monotonic() - self._admitted_at.get(uid, 0) >= self._delay:
            return pod_status.completion(pod, self._apps.memory_used(pod), models, traits, now)
        return None


def _precedence(pod: Pod) -> tuple[int, bool, float]:
    """The order in which deferred resizes are retried."""
    pending = next((c.last_transition_time for c in pod.status.conditions if c.type == pod_status.PENDING), None)
    return -pod.spec.priority, pod.status.qos_class != "Guaranteed", pending.timestamp() if pending else float("inf")
