"""Writes the recommenders' rollups into WorkloadSizes.

It keeps nothing that matters. A recommender says again whatever it does not find stored.
"""

from dataclasses import dataclass

from trimtab.api.meta import Key, OwnerReference
from trimtab.api.workload_size import WORKLOAD_SIZE, ContainerSize, WorkloadSizeStatus, manifest_for
from trimtab.bus.follower import Delivery
from trimtab.kube.client import ApiError
from trimtab.messages.rollups import ROLLUPS
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab.runtime.writer import TAKEN, ApiWriter
from trimtab_aggregator.plan import with_rollups

_URGENT, _SLOW = 2, -2  # a hold goes before every report, and a checkpoint after all


@dataclass(frozen=True)
class _Pending:
    workload: OwnerReference
    containers: tuple[ContainerSize, ...]
    is_urgent: bool


class Checkpointer:
    def __init__(self, service: Service, writer: ApiWriter) -> None:
        self._service, self._writer, self._sizes = service, writer, service.cache[WORKLOAD_SIZE]
        self._pending: dict[Key, _Pending] = {}
        self.caught_up = False
        self._controller = service.controller(
            "checkpoint", self.reconcile, keys=lambda: list(self._pending), needs=(WORKLOAD_SIZE,), kind=WORKLOAD_SIZE
        )
        service.receive_own_partitions(ROLLUPS, self)

    def forget(self, key: str) -> None:
        """The partition's next holder reads its rollups from the stream."""
        self._pending = {size: pending for size, pending in self._pending.items() if partition_of(size) != key}

    def accept(self, delivery: Delivery) -> None:
        rollup = ROLLUPS.decode(delivery.payload)
        if (values := ROLLUPS.values(delivery.subject)) is None:
            raise ValueError("the subject names no WorkloadSize")
        partition, key = values[0], Key(*values[1:3])
        if partition != partition_of(key):
            raise ValueError("the WorkloadSize is in another partition than its subject names")
        earlier = self._pending.get(key, _Pending(rollup.workload, (), is_urgent=False))
        containers = with_rollups(earlier.containers, [rollup.container])
        self._pending[key] = _Pending(rollup.workload, containers, earlier.is_urgent or rollup.is_urgent)
        self._controller.add(key)

    async def reconcile(self, key: Key) -> None:
        if (pending := self._pending.get(key)) is None:
            return
        if self._service.cache.installed(WORKLOAD_SIZE) and self._changed(key, pending):
            await self._writer.budget.spend(_URGENT if pending.is_urgent else _SLOW)
            pending = self._pending[key]  # the wait may have been long
            if containers := self._changed(key, pending):
                await self._write(key, pending.workload, containers)
        if self._pending[key] is pending:
            del self._pending[key]

    def _changed(self, key: Key, pending: _Pending) -> tuple[ContainerSize, ...] | None:
        stored = size.status.containers if (size := self._sizes.get(key)) else ()
        containers = with_rollups(stored, pending.containers)
        return None if containers == stored else containers

    async def _write(self, key: Key, workload: OwnerReference, containers: tuple[ContainerSize, ...]) -> None:
        body = manifest_for(workload, WorkloadSizeStatus(containers=containers))
        stored = self._sizes.get(key)
        try:
            if stored is None and key not in self._sizes.stubs:
                # An apply would overwrite one that the cache does not show yet.
                body["metadata"]["name"] = key.name
                await self._writer.create(WORKLOAD_SIZE, key.namespace, body, turn=TAKEN)
            else:
                body["metadata"]["resourceVersion"] = stored.metadata.resource_version if stored else ""
                await self._writer.apply(WORKLOAD_SIZE, key, body, turn=TAKEN)
        except ApiError as error:
            if error.code not in (403, 404, 422):
                raise
            # Its namespace is going, or a quota or a policy refuses it. The next rollup tries again.
            self._service.problems.skipped("checkpoint", str(key), error.message)
