"""Carries a release out in rounds: read a namespace, plan, and take the steps that wait for nothing."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trimtab.api.kinds import POD, Kind
from trimtab.api.meta import Object
from trimtab.api.pod import Pod
from trimtab.api.reading import UnreadableError
from trimtab.api.size_requests import with_sizes
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ApiError, Kube
from trimtab.metrics.config import MetricsConfig
from trimtab.runtime import clock
from trimtab.scheduling.inputs.objects import Found, Objects
from trimtab_cli.output import progress
from trimtab_cli.pausing.report import Change
from trimtab_cli.release.plan import ReleasePlan, ReleaseRequest, place
from trimtab_cli.release.planning import is_gated, plan_release
from trimtab_cli.release.room import reserve_replicas
from trimtab_cli.release.steps import Step
from trimtab_cli.release.survey import TEMPLATED, namespaces_of, survey
from trimtab_cli.scheduling.live import list_all

_BETWEEN_ROUNDS = 1  # seconds


@dataclass
class Rounds:
    kube: Kube
    request: ReleaseRequest
    kinds: Sequence[Kind[Any]]
    metrics: MetricsConfig
    done: dict[Change, None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # of the last round
    failures: list[str] = field(default_factory=list)  # of the last round

    async def namespaces(self) -> list[str]:
        found = await namespaces_of(self.kube, self.request.scope, self.kinds)
        for kind in () if self.request.scope.namespace else TEMPLATED:
            found |= {each.key.namespace for each in await self.kube.list(kind) if is_gated(each)}
        return sorted(found)

    async def plan(self, namespace: str, last: ReleasePlan) -> ReleasePlan:
        """An odd object costs at most its own namespace the release."""
        try:
            return await self._plan(namespace, last)
        except Exception as error:
            if isinstance(error, UnavailableError) and not isinstance(error, UnreadableError):
                raise
            return ReleasePlan(failures=[f"the namespace {namespace}, on which planning failed: {error}"])

    async def _plan(self, namespace: str, last: ReleasePlan) -> ReleasePlan:
        found = await survey(self.kube, namespace, self.kinds, self.metrics)
        plan = plan_release(found, self.request, last, clock.now())
        if any(step.replicas for step in plan.steps) and (no_room := await self._no_room_for(plan)):
            plan.no_room |= no_room
            return plan_release(found, self.request, plan, clock.now())
        return plan

    async def carry_out(self, namespaces: Sequence[str], seconds: float) -> list[str]:
        """Returns what is still in the way when the time is up, or when only refusals are left."""
        self.request = replace(self.request, began=clock.now())
        deadline, said = time.monotonic() + seconds, ""
        plans = {namespace: ReleasePlan() for namespace in namespaces}
        obstacles = {namespace: ["the time is up"] for namespace in namespaces}
        open_namespaces = list(namespaces)
        while open_namespaces and time.monotonic() < deadline:
            for namespace in list(open_namespaces):
                plans[namespace] = plan = await self.plan(namespace, plans[namespace])
                obstacles[namespace], goes_on = await self._take_steps(plan)
                if not goes_on:
                    open_namespaces.remove(namespace)
            if open_namespaces:
                waiting = next((each for name in open_namespaces for each in obstacles[name]), said)
                if waiting != said:
                    progress(said := waiting)
                await asyncio.sleep(_BETWEEN_ROUNDS)
        self.notes = [note for plan in plans.values() for note in plan.notes]
        self.failures = [failure for plan in plans.values() for failure in plan.failures]
        left = [each for some in obstacles.values() for each in some]
        return left or (["the time is up"] if open_namespaces else [])

    async def _no_room_for(self, plan: ReleasePlan) -> dict[str, str]:
        """Asks our scheduler about the plan's new replicas, on a copy of the cluster in which small pods have grown."""
        cluster, scales = Objects(), [step for step in plan.steps if step.replicas]
        try:
            await list_all(self.kube, cluster)
        except (ApiError, InputError) as error:
            names = ", ".join(place(step.kind.name, step.seen) for step in scales)
            plan.notes.append(f"It is not known whether the nodes have room for new pods of {names}: {error}")
            return {}
        for step in plan.steps:
            if step.sizes and not step.waits_for and (pod := cluster.of(POD).get(step.seen.key)):
                cluster.put(Found(POD, with_sizes(pod, step.sizes), "the plan"))
        verdicts = {
            step.seen.metadata.uid: reserve_replicas(cluster, Found(step.kind, step.seen, "the plan"), step.replicas)
            for step in scales
        }
        return {uid: why for uid, why in verdicts.items() if why}

    async def _take_steps(self, plan: ReleasePlan) -> tuple[list[str], bool]:
        """Returns what is in the way, and whether another round may get further."""
        refusals = [await self._take(step) for step in plan.steps if not step.waits_for]
        awaited = dict.fromkeys([*plan.awaited, *(step.waits_for for step in plan.steps if step.waits_for)])
        obstacles = [*filter(None, refusals), *(f"waiting for {each}" for each in awaited)]
        return obstacles, not all(refusals) or bool(plan.awaited) or (bool(awaited) and not refusals)

    async def _take(self, step: Step) -> str:
        """Returns the API server's refusal, unless the next round may do better."""
        try:
            if step.evicts and isinstance(step.seen, Pod):
                await self.kube.evict(step.seen)
            for subresource, body in step.patches.items():
                await self.kube.patch(replace(step.kind, type=Object), step.seen.key, body, subresource)
        except ApiError as error:
            is_protected = step.evicts and error.code == 429  # by a disruption budget
            is_invalid = error.code in (400, 403, 422) and "metadata.uid" not in error.message
            is_lasting = is_protected or (is_invalid and not step.optional)
            for part in step.parts if is_lasting else ():
                if not await self._take(part):
                    return ""
            return f"{place(step.kind.name, step.seen)}: {error.message}" if is_lasting else ""
        self.done[step.change] = None
        return ""
