"""Spreads each Service's load over its ready pods, and steps the nodes in real time."""

import asyncio
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from trimtab.api import quantity
from trimtab.api.core import Service
from trimtab.api.kinds import SERVICE
from trimtab.api.meta import Key
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.errors import InputError
from trimtab.runtime import clock
from trimtab.runtime.events import Recorder
from trimtab_sandbox.nodes.application import TICK, Application
from trimtab_sandbox.nodes.applications import Applications
from trimtab_sandbox.nodes.figures import Figures
from trimtab_sandbox.nodes.informer import Informer
from trimtab_sandbox.nodes.load import PREFIX, LoadSpec, load_of
from trimtab_sandbox.nodes.machines import Machines
from trimtab_workload.model import Outcome


@dataclass
class _Route:
    annotations: dict[str, str]
    spec: LoadSpec
    elapsed: float = 0
    target: float = math.inf  # the SLA's response time
    ready: list[Application] = field(default_factory=list)
    pods: list[Application] = field(default_factory=list)
    figures: Figures = field(default_factory=Figures)


class Traffic:
    def __init__(
        self,
        services: Informer[Service],
        slas: Informer[ServiceLevelAgreement],
        apps: Applications,
        machines: Machines,
        events: Recorder,
    ) -> None:
        self._services, self._slas, self._apps, self._events = services, slas, apps, events
        self._machines = machines
        self._routes: dict[Key, _Route] = {}

    def figures(self) -> dict[str, Figures]:
        return {str(key): route.figures for key, route in self._routes.items()}

    async def run(self, usage_interval: float) -> None:
        started, epoch, ticks = time.monotonic(), time.time(), 0
        while True:
            ticks += 1
            await asyncio.sleep(started + ticks * TICK - time.monotonic())
            await self._read_annotations()
            self._step(epoch + ticks * TICK)
            if ticks % round(usage_interval / TICK) == 0:
                for app in self._apps:
                    app.measure_usage(clock.now())

    async def _read_annotations(self) -> None:
        routes = {}
        for service in self._services:
            annotations = {name: text for name, text in service.metadata.annotations.items() if name.startswith(PREFIX)}
            if not annotations:
                continue
            route = routes[service.key] = self._routes.get(service.key) or _Route({}, LoadSpec())
            if annotations != route.annotations:
                if annotations.get(f"{PREFIX}trace") != route.annotations.get(f"{PREFIX}trace"):
                    route.elapsed = 0
                route.annotations = annotations
                try:
                    route.spec = await asyncio.to_thread(load_of, annotations)
                except InputError as error:
                    await self._events.once(
                        SERVICE, service, "Warning", "InvalidLoad", f"{error}; the load stays as it was"
                    )
        self._routes = routes

    def _step(self, now: float) -> None:
        unloaded: dict[str, dict[str, Application]] = {}
        for app in self._apps:
            unloaded.setdefault(app.pod.key.namespace, {})[app.pod.metadata.uid] = app
        for key, route in self._routes.items():
            route.pods, route.ready = [], []
            if service := self._services.get(key):
                neighbours = unloaded.get(key.namespace, {})
                chosen = [uid for uid, app in neighbours.items() if service.selects(app.pod.metadata.labels)]
                route.pods = [neighbours.pop(uid) for uid in chosen]
                self._spread(service, route)
        for neighbours in unloaded.values():
            for app in neighbours.values():
                app.unload()
        outcomes = self._machines.step(now)
        for route in self._routes.values():
            _tally(route, outcomes)

    def _spread(self, service: Service, route: _Route) -> None:
        container, route.target = self._agreement(service)
        load = route.spec.at(route.elapsed, str(service.key))
        route.elapsed += TICK
        route.figures.rate = load.rate
        route.ready = list(filter(_is_ready, route.pods))
        for app in route.pods:
            rate = load.rate / len(route.ready) if _is_ready(app) else 0
            app.configure(container, route.spec, load._replace(rate=rate))

    def _agreement(self, service: Service) -> tuple[str, float]:
        """The container that does the work, and the response time to meet, are those that an SLA names."""
        for sla in self._slas.in_namespace[service.key.namespace]:
            if sla.spec.service.selector.matches(service.metadata.labels):
                target = math.inf
                with suppress(ValueError):  # it has another kind of target
                    target = float(quantity.parse(sla.spec.metric.response_time or ""))
                return sla.spec.service.container, target
        return "", math.inf


def _is_ready(app: Application) -> bool:
    return app.pod.running and app.pod.ready_since is not None


def _tally(route: _Route, outcomes: Mapping[Application, Outcome]) -> None:
    figures = route.figures
    figures.response_time = sum(outcomes[app].response_time / len(route.ready) for app in route.ready)
    if not route.ready:
        figures.failed += figures.rate * TICK
    for app in route.pods:
        outcome = outcomes[app]
        figures.arrived += outcome.arrived
        figures.late += outcome.arrived * (outcome.response_time > route.target)
        figures.failed += outcome.dropped
