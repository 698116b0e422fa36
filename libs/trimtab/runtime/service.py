"""The frame of a service. Its `main` builds one, adds controllers, and runs it."""

import asyncio
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence, Set
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import partial
from typing import Any

from prometheus_client import Gauge

from trimtab.api.core import Node
from trimtab.api.kinds import NODE, Kind
from trimtab.api.meta import Identity
from trimtab.api.reading import UnreadableError
from trimtab.bus.connection import Bus, BusSettings
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube
from trimtab.messages.decisions import DECISIONS
from trimtab.messages.leases import Member
from trimtab.messages.nodescales import NodeScales
from trimtab.messages.notices import AgentCoverage
from trimtab.messages.subject import Subject
from trimtab.runtime import access, clock
from trimtab.runtime.address import host_and_port
from trimtab.runtime.budget import WriteBudget
from trimtab.runtime.cache import Cache
from trimtab.runtime.controller import Controller
from trimtab.runtime.health import health_app, serving
from trimtab.runtime.jobs import Job, until_first
from trimtab.runtime.journal import Journal
from trimtab.runtime.leases import Leases
from trimtab.runtime.node_scales_cache import NodeScalesCache
from trimtab.runtime.notices import publish_notices
from trimtab.runtime.partitions import PARTITIONS, partition_of
from trimtab.runtime.pauses import READ_PAUSES, Pauses
from trimtab.runtime.problems import Problems
from trimtab.runtime.queue import K
from trimtab.runtime.reflector import ShareReflector, ShareSink, reflect
from trimtab.runtime.request_server import RequestServer
from trimtab.runtime.role import Role
from trimtab.runtime.settings import ServiceSettings
from trimtab.runtime.shutdown import stop_requests
from trimtab.runtime.telemetry import VERSION, configure_logs, log, tracing

_READY = Gauge("trimtab_ready", "1 while /readyz passes.", ["component"])
_TASKS = Gauge("trimtab_tasks", "Tasks on the event loop. They follow the work at hand, never the uptime.")
_CACHE_AGE = Gauge(
    "trimtab_cache_age_seconds", "Time since the watcher last confirmed the least current kind.", ["component"]
)


class Service:
    def __init__(self, role: Role, settings: ServiceSettings, partitions: Sequence[str] = PARTITIONS) -> None:
        configure_logs(role.name, settings.log_level)
        self.role, self.settings = role, settings
        self.instance = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self.problems = Problems()
        self._on_bus = bool(settings.nats_url) or not role.works_alone
        self.bus = Bus(settings if self._on_bus else BusSettings(), role.name)
        self.kube = Kube(settings, role.writes_as or role.account)
        self.kube.on_unreadable = self._skip
        self.cache = Cache(role.caches)
        self.faults = self.cache.faults
        self.pauses, self._obeys_pauses = Pauses(self.kube), set(READ_PAUSES) <= set(role.permissions)
        self.leases = Leases(self.bus, role.name, self.instance, partitions, self._describe)
        self._jobs: list[Callable[[], Job]] = [lambda: self.leases.run(self.problems)]
        self._access_in_doubt = asyncio.Event()
        self._unchecked = ["checking permissions"] if role.permissions else []
        self._contexts: list[Callable[[], AbstractAsyncContextManager[object]]] = []
        self._lifelong: list[Callable[[], Job]] = []
        self._starting = ["starting"]
        self.requests = RequestServer(self.bus, role.account)
        self.journal = Journal(self.bus, role.name)
        self.agent_coverage: Callable[[], AgentCoverage | None] = lambda: None  # for its notices
        self.background(
            lambda: publish_notices(self.bus, role.name, self.instance, self.faults, self.pauses, self.agent_coverage)
        )
        if DECISIONS in role.publishes:
            self.background(self.journal.run)
            self.leases.on_change(self.journal.start_afresh)
        if role.answers:
            self.background(self.requests.run)
        if self._obeys_pauses:
            self.always(lambda: self.pauses.poll(self.unavailable))
        if role.caches:
            self.background(lambda: reflect(self.bus, self.cache, self.problems))

    def background(self, job: Callable[[], Job]) -> None:
        """Run a job for the life of the service, once the bus is connected."""
        self._jobs.append(job)

    def holding(self, context: Callable[[], AbstractAsyncContextManager[object]]) -> None:
        """Keep a context open for the life of the service, bus or no bus. A listener is one."""
        self._contexts.append(context)

    def always(self, job: Callable[[], Job]) -> None:
        """Run a job for the life of the service, bus or no bus, once the contexts are open."""
        self._lifelong.append(job)

    def node_scales(self, subject: Subject[NodeScales]) -> NodeScalesCache:
        """Of this replica's nodes if the role shares the subject, and else of all."""
        cache = NodeScalesCache(subject)
        if subject in self.role.shares:
            self.receive_own_nodes(subject, cache)
        else:
            self.background(lambda: reflect(self.bus, cache, self.problems))
        return cache

    def receive_own_nodes(self, subject: Subject[Any], sink: ShareSink) -> None:
        """For a subject whose first parameter is a node."""
        nodes = self.cache[NODE]

        def own_nodes() -> set[str]:
            return {key.name for key in nodes.keys() if partition_of(key.name) in self.leases.held}  # noqa: SIM118

        def on_node(old: Node | None, new: Node | None) -> None:
            if old is None or new is None:
                reflector.share_changed()

        reflector = self._reflect_share(subject, own_nodes, sink)
        nodes.on_put(on_node)

    def receive_own_partitions(self, subject: Subject[Any], sink: ShareSink) -> None:
        """For a subject whose first parameter is a partition."""
        self._reflect_share(subject, lambda: self.leases.held, sink)

    def budget(self, writes_per_second: float) -> WriteBudget:
        def spare() -> int:
            """Or a slow reading of the pauses would gather a crowd of writes, and then let them all go at once."""
            return self.kube.spare_writes() - self.pauses.checking

        budget = WriteBudget(writes_per_second, self.leases.share, spare)
        self.kube.on_retry_after(budget.pause)
        return budget

    def controller(
        self,
        name: str,
        reconcile: Callable[[K], Awaitable[float | None]],
        *,
        keys: Callable[[], Iterable[K]],
        needs: Sequence[Kind[Any]] | None = None,
        partition: Callable[[K], str] = partition_of,
        kind: Kind[Any] | None = None,
    ) -> Controller[K]:
        """`keys` lists all work, for a resync. It holds while a kind in `needs` (by default, any) is in doubt.

        If the keys name objects of a cached `kind`, one whose reconcile fails is named as being at fault.
        """
        kinds = self.role.caches if needs is None else needs
        stale_reason = lambda: self.cache.stale_reason(kinds) or self._pauses_stale_reason()  # noqa: E731
        controller = Controller(name, reconcile, keys, partition, self.leases, stale_reason, self.unavailable)
        if kind:
            controller.on_fault = partial(self._blame, name, kind)
        self.pauses.on_change(controller.look_again)
        self.background(controller.run)
        return controller

    def unavailable(self, error: UnavailableError) -> None:
        """Note a failed call. An outage is said once, by whoever keeps watch on that server."""
        if isinstance(error, ApiError) and error.code not in (401, 403):
            if self.problems.is_new(str(error)):
                log.warning(str(error))
        elif self.role.permissions:
            self._access_in_doubt.set()

    def unready(self) -> list[str]:
        found = [*self.problems.current(), *self._starting, *self._unchecked, self._pauses_stale_reason()]
        if self._on_bus:
            found = [self.bus.problem, *found, self.cache.stale_reason(self.role.caches)]
        return list(dict.fromkeys(filter(None, found)))

    async def run(self) -> None:
        """Serve until a signal, then stop all work and hand the partitions over."""
        host, port = host_and_port(self.settings.listen, "--listen")
        _READY.labels(self.role.name).set_function(lambda: not self.unready())
        _CACHE_AGE.labels(self.role.name).set_function(lambda: self.cache.age() or 0)
        _TASKS.set_function(lambda: len(asyncio.all_tasks()))
        async with AsyncExitStack() as stack:
            stop = stack.enter_context(stop_requests())
            stack.enter_context(tracing(self.role.account, self.instance, self.settings.otlp_endpoint))
            jobs: list[Job] = [stop.wait(), self._hold_contexts()]
            jobs += [self._use_bus(), self._watch_bus()] if self._on_bus else []
            stack.callback(lambda: [job.close() for job in jobs])
            if self.role.permissions:
                await stack.enter_async_context(self.kube)
                jobs.append(self._watch_access())
            port = await stack.enter_async_context(serving(health_app(self.unready), host, port))
            log.info("started", version=VERSION, instance=self.instance, listen=f"{host}:{port}")
            if self._on_bus:
                stack.push_async_callback(self._leave)
            await until_first(*jobs)
        log.info("stopped")

    def _blame(self, topic: str, kind: Kind[Any], key: Any, error: Exception) -> None:
        item, stub = self.cache[kind].get(key), self.cache[kind].stubs.get(key)
        about = item.metadata if item else Identity(key.name, key.namespace, stub.uid if stub else "")
        self.faults.note(topic, kind, about, error)

    def _skip(self, error: UnreadableError) -> None:
        """The watcher names the object."""
        self.problems.skipped("list", f"{error.kind} {error.identity.key}", error.problem)

    def _reflect_share(self, subject: Subject[Any], share: Callable[[], Set[str]], sink: ShareSink) -> ShareReflector:
        reflector = ShareReflector(self.bus, subject, share, sink, self.problems)
        self.leases.on_change(reflector.share_changed)
        self.background(reflector.run)
        return reflector

    def _pauses_stale_reason(self) -> str:
        return self.pauses.stale_reason() if self._obeys_pauses else ""

    async def _hold_contexts(self) -> None:
        async with AsyncExitStack() as stack:
            for context in self._contexts:
                await stack.enter_async_context(context())
            self._starting.clear()
            await until_first(asyncio.Event().wait(), *(job() for job in self._lifelong))

    async def _use_bus(self) -> None:
        await self.bus.connect()
        await until_first(self.bus.closed.wait(), *(job() for job in self._jobs))
        raise UnavailableError(f"NATS at {self.bus.address} closed the connection for good")

    async def _watch_bus(self) -> None:
        while True:
            await asyncio.sleep(2)
            self.problems.note("bus", self.bus.problem)

    async def _watch_access(self) -> None:
        """Check our permissions at the start, and again whenever a call is refused or goes unanswered."""
        while True:
            self._access_in_doubt.clear()
            try:
                missing = await access.lacking(self.kube, self.role.permissions, self.settings.scopes)
                problem = f"missing permission to {', '.join(missing)}" if missing else ""
            except UnavailableError as error:
                problem = str(error)
            self._unchecked.clear()
            if problem:
                self.problems.report("access", problem)
            else:
                self.problems.clear("access")
                await self._access_in_doubt.wait()
            await asyncio.sleep(2)

    async def _leave(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(3):
                await self.leases.release()
                await self.journal.flush()
                await self.bus.close()

    def _describe(self) -> Member:
        return Member(clock.now(), self.settings.lease_seconds, VERSION, self.cache.age(), tuple(self.unready()))
