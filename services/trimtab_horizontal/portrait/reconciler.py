"""Runs each portrait's algorithm, and writes its output when that changes.

Output has no expiry while its algorithm runs well, since renewing one would be a write in a steady state. Instead
the IHPA, which is always served by the same replica, asks `is_current`.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from trimtab.api.conditions import condition, ready, stamped
from trimtab.api.horizontal.fields import FINALIZER
from trimtab.api.horizontal.kinds import PORTRAIT
from trimtab.api.horizontal.portrait import EXTERNAL_JOB, HorizontalPortrait, PortraitData, PortraitStatus
from trimtab.api.meta import Condition, Key
from trimtab.errors import InputError
from trimtab.kube.client import ignoring
from trimtab.metrics.source import SourceError
from trimtab.runtime import clock
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab_horizontal import futile, verdicts
from trimtab_horizontal.failure import INVALID, ConditionError
from trimtab_horizontal.portrait.generator import Factory, Generator, Grounds
from trimtab_horizontal.portrait.job import JobError, remove_jobs
from trimtab_horizontal.role import ESSENTIAL
from trimtab_horizontal.targets import MetricError
from trimtab_horizontal.writer import Writer

ANY_TYPE = "*"

_GENERATED = "PortraitGenerated"
_PERIODS_TRUSTED = 3
_KEPT_WITHOUT_LEASE = 600  # seconds


def family_partition(key: Key) -> str:
    """The same for an IHPA and its portraits, whose names begin with its own."""
    return partition_of(Key(key.namespace, key.name.partition("-")[0][:63]))


@dataclass
class _Run:
    version: tuple[str, int]
    generator: Generator
    data: PortraitData | None = None
    grounds: Grounds | None = None
    measured_at: int | None = None
    at: float = 0
    trusted_until: float = 0


class Portraits:
    def __init__(self, service: Service, writer: Writer, factories: Mapping[tuple[str, str], Factory]) -> None:
        """`factories` are by portrait type, or ANY_TYPE, and algorithm type."""
        self._service, self._portraits = service, service.cache[PORTRAIT]
        self._writer, self._factories = writer, factories
        self._runs: dict[Key, _Run] = {}
        self._controller = service.controller(
            "portrait", self.reconcile, keys=self._keys, needs=ESSENTIAL, partition=family_partition, kind=PORTRAIT
        )
        self._portraits.on_change(self._on_portrait)
        self._portraits.on_stub(self._controller.add)
        service.leases.on_change(self._forget_others)

    def is_current(self, portrait: HorizontalPortrait) -> bool:
        """Whether its data is what its algorithm has just said."""
        run = self._runs.get(portrait.key)
        recent = run is not None and run.version == _version(portrait) and time.monotonic() < run.trusted_until
        return recent and run is not None and run.data == portrait.status.portrait_data

    def grounds(self, key: Key) -> Grounds | None:
        return self._runs[key].grounds if key in self._runs else None

    def measured_at(self, key: Key) -> int | None:
        return self._runs[key].measured_at if key in self._runs else None

    async def reconcile(self, key: Key) -> float | None:
        with ignoring(404):
            portrait = self._portraits.get(key)
            if portrait is None or portrait.metadata.deletion_timestamp or portrait.spec.external_generator_name:
                await self._leave(key, portrait)
                return None
            return await self._generate(await self._writer.set_finalizer(PORTRAIT, portrait, present=True))
        return None

    async def _generate(self, portrait: HorizontalPortrait) -> float | None:
        now, data = clock.now(), portrait.status.portrait_data
        try:
            run = await self._run_for(portrait)
        except ConditionError as error:
            await self._write(portrait, _expiring(data, now), error.conditions(_GENERATED))
            return None
        run.at, notes = time.monotonic(), list(futile.in_portrait(portrait.spec))
        try:
            outcome = await run.generator.run(portrait, now)
            data, message, notes = outcome.data, outcome.message, [*notes, *outcome.futile]
            run.grounds = outcome.grounds or Grounds(portrait.spec.portrait_type, message)
            self._service.journal.stance(verdicts.on_portrait(portrait, data, run.grounds))
            reason = "SucceededGeneratePortrait"
            conditions = [condition(_GENERATED, True, reason, message), *ready(reason, message)]
        except (MetricError, SourceError, ConditionError) as error:
            failure = error if isinstance(error, JobError) else ConditionError("FailedGeneratePortrait", str(error))
            data = _expiring(data, now + timedelta(seconds=_PERIODS_TRUSTED * run.generator.period))
            conditions, run.trusted_until = failure.conditions(_GENERATED), 0
        else:
            run.data, run.measured_at = data, outcome.measured_at
            run.trusted_until = time.monotonic() + _PERIODS_TRUSTED * run.generator.period + 5
        await self._write(portrait, data, [*conditions, *futile.unsupported(notes)])
        return run.generator.period

    async def _run_for(self, portrait: HorizontalPortrait) -> _Run:
        """Raises ConditionError."""
        if (run := self._runs.get(portrait.key)) and run.version == _version(portrait):
            return run
        self._runs.pop(portrait.key, None)
        type_, algorithm = portrait.spec.portrait_type, portrait.spec.algorithm.type
        if algorithm != EXTERNAL_JOB and portrait.metadata.generation > 1:
            await remove_jobs(portrait, self._service.kube, self._writer)
        if (factory := self._factories.get((type_, algorithm)) or self._factories.get((ANY_TYPE, algorithm))) is None:
            known = ", ".join(name if of == ANY_TYPE else f"{name} for {of}" for of, name in self._factories)
            message = f"spec.algorithm.type: {algorithm!r} makes no {type_} portrait; use {known}"
            raise ConditionError("FailedGetPortraitGenerator", message)
        try:
            self._runs[portrait.key] = run = _Run(_version(portrait), factory(portrait))
        except InputError as error:
            raise ConditionError(INVALID, str(error)) from error
        return run

    async def _write(
        self, portrait: HorizontalPortrait, data: PortraitData | None, conditions: list[Condition]
    ) -> None:
        generation = portrait.metadata.generation
        stamps = stamped(conditions, portrait.status.conditions, generation, clock.now())
        await self._writer.set_status(PORTRAIT, portrait, PortraitStatus(generation, data, stamps))

    async def _leave(self, key: Key, portrait: HorizontalPortrait | None) -> None:
        """It is gone, going, or another controller's. The finalizer shows whether it was ours before."""
        self._runs.pop(key, None)
        if portrait is None:
            await self._writer.report_unreadable(PORTRAIT, key)
        elif FINALIZER in portrait.metadata.finalizers:
            await remove_jobs(portrait, self._service.kube, self._writer)
            await self._writer.set_finalizer(PORTRAIT, portrait, present=False)

    def _keys(self) -> set[Key]:
        """With those that were deleted while the cache was in doubt, so that their history is dropped."""
        return {*self._portraits.keys(), *self._runs}

    def _on_portrait(self, changed: HorizontalPortrait) -> None:
        """Our own write of the status is no reason to run the algorithm again."""
        portrait, run = self._portraits.get(changed.key), self._runs.get(changed.key)
        if portrait is None or portrait.metadata.deletion_timestamp or run is None or run.version != _version(portrait):
            self._controller.add(changed.key)

    def _forget_others(self) -> None:
        """Not at once: a wipe of NATS takes every lease away and gives it back, and should cost no history."""
        holds, long_ago = self._service.leases.holds, time.monotonic() - _KEPT_WITHOUT_LEASE
        self._runs = {key: run for key, run in self._runs.items() if holds(family_partition(key)) or run.at > long_ago}


def _version(portrait: HorizontalPortrait) -> tuple[str, int]:
    return portrait.metadata.uid, portrait.metadata.generation


def _expiring(data: PortraitData | None, deadline: datetime) -> PortraitData | None:
    """A bare count must not outrank other providers all through an outage."""
    if data and data.type == "Static" and data.expire_time is None:
        return replace(data, expire_time=deadline.replace(microsecond=0))
    return data
