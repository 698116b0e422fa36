"""Applies one node's grants, a pod at a time. Being the node's only writer, it can keep exact count of the room."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from prometheus_client import Counter

from trimtab.api.core import Node, ResourceQuota
from trimtab.api.kinds import LIMIT_RANGE, NODE, POD, RESOURCE_QUOTA, SLA
from trimtab.api.meta import Key
from trimtab.api.pause import permits
from trimtab.api.pod import ContainerId, Pod
from trimtab.capacity.accounting import beside_stubs
from trimtab.capacity.stand_ins import despite_faults
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError
from trimtab.messages.nodescales import GRANTED, Entry, NodeScales
from trimtab.messages.refusals import REFUSALS, REPEAT_SECONDS, NodeRefusals
from trimtab.runtime import clock
from trimtab.runtime.backoff import backoff
from trimtab.runtime.latest import Latest
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import log, tracer
from trimtab.runtime.writer import ApiWriter, Turn, is_stale
from trimtab_resizer import restarts, verdicts
from trimtab_resizer.plan import Resize, admissible, next_repair, next_resize
from trimtab_resizer.refusals import FIRST_WAIT, LONGEST_WAIT, Refusals

_RESIZES = Counter("trimtab_resizes_total", "Resizes, by how they ended.", ["result"])


class _Setback(NamedTuple):
    failures: int
    until: float


class Resizer:
    def __init__(self, service: Service, writes_per_second: float) -> None:
        self._service, self._cache = service, service.cache
        self._writer = ApiWriter(service, writes_per_second)
        self._grants = service.node_scales(GRANTED)
        self._pods = Latest[Pod]()
        self._pods.follow(service.cache, POD)
        self._pods_on = self._pods.index(lambda pod: [pod.spec.node_name])
        self._counted: set[str] = set()  # nodes on which there has been no resize that we have not seen
        self._waiting: dict[str, tuple[float, asyncio.Future[None]]] = {}  # for the budget, and how urgently
        self._raises: dict[ContainerId, restarts.Raise] = {}
        self._passed_over: dict[str, tuple[str, ...]] = {}  # by pod UID
        self._setbacks: dict[ContainerId, _Setback] = {}  # with no container's name, of the whole pod
        self._refusals = Refusals()
        self._published: dict[str, NodeRefusals] = {}  # by node, while it has any
        self._quota_locks = WeakValueDictionary[str, asyncio.Lock]()
        for result in ("applied", "withdrawn", "refused", "conflict"):
            _RESIZES.labels(result)

        self._nodes = service.controller("resize", self.reconcile, keys=self._grants.nodes)
        self._grants.on_change(self._on_grant)
        service.cache[POD].on_change(self._on_pod)
        service.cache[NODE].on_put(self._on_node)
        service.leases.on_change(self._counted.clear)

    async def reconcile(self, node: str) -> None:
        while resize := self._plan(node):
            await self._wait_for_turn(node, resize.urgency)
            if resize.grows and node not in self._counted:
                await self._count(node)
            resize = self._plan(node)  # the wait may have been long
            if resize and (node in self._counted or not resize.grows):
                attributes: dict[str, str | int] = {
                    "k8s.namespace.name": resize.pod.key.namespace,
                    "k8s.pod.name": resize.pod.key.name,
                    "trimtab.cpu.from": sum(size.cpu.request for size in resize.before.values()),
                    "trimtab.cpu.to": sum(size.cpu.request for size in resize.sizes.values()),
                }
                with tracer.start_as_current_span("resize", self._grants.trace_of(node), attributes=attributes):
                    await self._try_to_apply(resize)
        await self._report_refused_requests(node)
        await self._publish_refusals(node)

    async def _wait_for_turn(self, node: str, urgency: float) -> None:
        self._waiting[node] = urgency, (turn := self._writer.budget.queue(urgency))
        try:
            await turn
        finally:
            del self._waiting[node]

    def _on_grant(self, node: str) -> None:
        """A pod that has begun to miss its target does not wait in the place that its node took before."""
        self._nodes.add(node)
        if waiting := self._waiting.get(node):
            urgency, turn = waiting
            if (resize := self._plan(node)) and resize.urgency > urgency:
                self._waiting[node] = resize.urgency, self._writer.budget.queue(resize.urgency, turn)

    async def _count(self, node: str) -> None:
        """The cache may not show yet what the node's last holder wrote, or a write of ours that was never answered."""
        for namespace in {"", *(pod.key.namespace for pod in self._pods_on[node])} & set(self._service.settings.scopes):
            for pod in await self._service.kube.pods_on(node, namespace):
                self._remember(pod)
        self._counted.add(node)

    async def _report_refused_requests(self, node: str) -> None:
        """Contention cannot reach the API server, so its refusals are told here."""
        grants = self._grants.get(node)
        for request in grants.requests if grants else ():
            pod = self._cache[POD].get(request.key)
            if request.refusal and pod and pod.metadata.uid == request.uid:
                await self._writer.events.once(POD, pod, "Warning", "ResizeRefused", request.refusal)

    async def _publish_refusals(self, node: str) -> None:
        last, now = self._published.get(node), clock.now()
        if not (self._refusals or last) or not self._nodes.may_write(node):
            return
        refusals = tuple(each for pod in self._pods_on[node] for each in self._refusals.of(pod, time.monotonic()))
        is_due = last is not None and (now - last.time).total_seconds() >= REPEAT_SECONDS
        if is_due or refusals != (last.refusals if last else ()):
            self._published[node] = message = NodeRefusals(node, now, refusals)
            await self._service.bus.publish(REFUSALS, (node,), message)
            if not refusals:
                self._published.pop(node, None)

    def _plan(self, name: str) -> Resize | None:
        grants, node = self._grants.get(name), self._cache[NODE].get(Key("", name))
        if grants is None or node is None or not self._nodes.may_write(name):
            return None
        if (node := beside_stubs(node, self._cache[POD].stubs.values())) is None:
            return None
        next_among = partial(self._next_among, grants, node)
        return despite_faults(next_among, self._pods_on[name], partial(self._service.faults.blame, POD))

    def _next_among(self, grants: NodeScales, node: Node, pods: Sequence[Pod]) -> Resize | None:
        if self._raises:
            repair = next_repair([pod for pod in pods if not self._cooling_off(pod)], self._raises)
            if repair and self._permitted(repair):
                return repair
        entries = list(filter(self._still_ordered, grants.entries))
        narrowed = partial(self._refusals.narrowed, now=time.monotonic())
        return next_resize(
            entries, node, pods, self._cooling_off, grants.requests, self._permitted, self._passed_over, narrowed
        )

    def _permitted(self, resize: Resize) -> bool:
        if self._cooling_off(resize.pod, resize.part):
            return False
        return permits(self._service.pauses.on(resize.pod.key.namespace, resize.parties), shrinks=resize.shrinks)

    def _still_ordered(self, entry: Entry) -> bool:
        """Deleting an SLA, or switching it to Preview, also stops the grants that are on their way."""
        sla = self._cache[SLA].get(Key(entry.namespace, entry.sla))
        return sla is not None and sla.spec.mode == "Auto"

    async def _try_to_apply(self, resize: Resize) -> None:
        """A pod that we fail on goes to the back, or the node's other pods would never have their turn."""
        try:
            await self._apply(resize)
        except UnavailableError:
            raise
        except Exception as error:
            self._service.faults.blame(POD, resize.pod, error)
            self._counted.discard(resize.pod.spec.node_name)
            self._pause(resize.pod, FIRST_WAIT)

    async def _apply(self, resize: Resize) -> None:
        namespace = resize.pod.key.namespace
        if resize.grows and self._cache[RESOURCE_QUOTA].in_namespace[namespace]:
            # Every resize is charged at once, so the cached quota is behind as soon as there are two.
            async with self._quota_locks.setdefault(namespace, asyncio.Lock()):
                objection = await self._send_within(resize, await self._service.kube.list(RESOURCE_QUOTA, namespace))
        else:
            objection = await self._send_within(resize, [])
        if objection:
            _RESIZES.labels("refused").inc()
            if resize.withdraws or resize.repairs:
                self._set_back(resize)
            else:
                self._refusals.note_refused(resize, objection, time.monotonic())
            self._service.journal.stance(verdicts.on_refusal(resize, objection))
            await self._tell_of_refusal(resize.pod, objection)

    async def _tell_of_refusal(self, pod: Pod, cause: str) -> None:
        if self._service.problems.is_new((pod.metadata.uid, cause)):
            log.warning("resize refused", pod=str(pod.key), cause=cause)
        await self._writer.events.once(POD, pod, "Warning", "ResizeRefused", cause)

    async def _send_within(self, resize: Resize, quotas: Sequence[ResourceQuota]) -> str:
        sizes, objection = admissible(resize, self._cache[LIMIT_RANGE].in_namespace[resize.pod.key.namespace], quotas)
        return objection or await self._send(replace(resize, sizes=sizes))

    async def _send(self, resize: Resize) -> str:
        """Returns the API server's objection, if it has one."""
        unpaused = partial(self._service.pauses.check, resize.pod.key.namespace, resize.parties, shrinks=resize.shrinks)
        turn = Turn(guard=unpaused, is_taken=True)
        try:
            written = await self._writer.patch(POD, resize.pod, resize.patch(), "resize", turn=turn)
        except ApiError as error:
            if is_stale(error):
                _RESIZES.labels("conflict").inc()
                self._pause(resize.pod, 0.25)  # for the cache to catch up
                return ""
            if error.code in (400, 403, 422):
                if "pods/resize" in error.message:  # it is our permission that is missing
                    self._service.unavailable(error)
                return error.message
            self._pause(resize.pod, FIRST_WAIT)  # so that the retry begins with the node's other pods
            self._counted.discard(resize.pod.spec.node_name)
            raise
        except UnavailableError:
            self._counted.discard(resize.pod.spec.node_name)
            raise
        self._note_sent(resize)
        self._remember(written)
        self._service.journal.action(verdicts.on_resize(resize))
        _RESIZES.labels("withdrawn" if resize.withdraws else "applied").inc()
        for name, size in resize.sizes.items():
            before, after = resize.before[name].requests(), size.requests()
            log.info(
                "resized", pod=str(written.key), container=name, before=before, after=after, binding=resize.binding
            )
        if resize.withdraws:
            await self._tell_of_refusal(resize.pod, resize.pod.kubelet_answer)
        return ""

    def _note_sent(self, resize: Resize) -> None:
        uid = resize.pod.metadata.uid
        if not resize.withdraws:
            self._refusals.note_sent(resize)
        elif not self._refusals.note_withdrawn(resize, time.monotonic()):
            self._set_back(resize)
        if resize.part:
            self._passed_over[uid] = resize.passes_over
        for name, size in resize.sizes.items():
            if raised := restarts.raise_in(resize.pod, name, size, self._raises.pop((uid, name), None)):
                self._raises[uid, name] = raised

    def _remember(self, written: Pod) -> None:
        cached = self._cache[POD].get(written.key)
        uid, generation = written.metadata.uid, written.metadata.generation
        if cached and cached.metadata.uid == uid and cached.metadata.generation < generation:
            self._pods.advance(written)

    def _on_pod(self, pod: Pod) -> None:
        uid, cached = pod.metadata.uid, self._cache[POD].get(pod.key)
        if cached is None or cached.metadata.uid != uid:
            self._forget(pod)
            if not self._cache.caught_up:  # it is being read anew, perhaps from a stream that is behind
                self._counted.clear()
        elif not self._pods.is_ahead(pod.key):  # `pod` may be the version from before our write, so the cache's counts
            self._refusals.follow(cached)
            for container in cached.all_containers:
                raised = self._raises.get((uid, container.name))
                if raised and restarts.is_through(cached, raised):
                    del self._raises[uid, container.name]
        # A node that waits for the budget plans again when its turn comes.
        if pod.spec.node_name not in self._waiting and self._grants.get(pod.spec.node_name):
            self._nodes.add(pod.spec.node_name)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old and not new:
            self._counted.discard(old.key.name)
            self._published.pop(old.key.name, None)

    def _forget(self, pod: Pod) -> None:
        self._refusals.forget(pod)
        self._passed_over.pop(pod.metadata.uid, None)
        for name in ("", *(container.name for container in pod.all_containers)):
            self._setbacks.pop((pod.metadata.uid, name), None)
            self._raises.pop((pod.metadata.uid, name), None)

    def _cooling_off(self, pod: Pod, part: str = "") -> bool:
        setback = self._setbacks.get((pod.metadata.uid, part))
        return setback is not None and time.monotonic() < setback.until

    def _set_back(self, resize: Resize) -> None:
        """One container's refusal does not hold up the others of its pod."""
        key = resize.pod.metadata.uid, resize.part
        last = self._setbacks.get(key)
        count = 1 + (last.failures if last and time.monotonic() < last.until + LONGEST_WAIT else 0)
        wait = backoff(count, first=FIRST_WAIT, most=LONGEST_WAIT)
        self._setbacks[key] = _Setback(count, time.monotonic() + wait)

    def _pause(self, pod: Pod, seconds: float) -> None:
        count, _ = self._setbacks.get((pod.metadata.uid, ""), (0, 0))
        self._setbacks[pod.metadata.uid, ""] = _Setback(count, time.monotonic() + seconds)
        self._nodes.add(pod.spec.node_name, after=seconds + 0.01)
