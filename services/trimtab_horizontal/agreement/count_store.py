"""Reads and writes `status.count` of a WorkloadSize. The aggregator writes the rest, as another field manager.

The cache only tells when to read. It may lag behind our own write, or behind the last one before a crash, so what it
shows anew is asked of the API server. A change that is not ours is then believed: it is the word of another replica
that has held the lease, or of a user who wants a floor gone.
"""

import math
import time

from trimtab.api.crd import INSTALL_COMMAND
from trimtab.api.meta import Key, OwnerReference
from trimtab.api.workload_size import (
    WORKLOAD_SIZE,
    LearnedCount,
    WorkloadSize,
    WorkloadSizeStatus,
    manifest_for,
    workload_size_key,
)
from trimtab.errors import UnavailableError
from trimtab.runtime.service import Service
from trimtab.sizing.checkpoint import News
from trimtab.sizing.constants import CHECKPOINT_SECONDS
from trimtab_horizontal.agreement.checkpoint import news_in
from trimtab_horizontal.workload import Workload
from trimtab_horizontal.writer import Writer

_WAITS = {News.URGENT: 0, News.SLOW: CHECKPOINT_SECONDS, News.NONE: math.inf}  # seconds after the last write
_RETRY_PERIODS = 3  # after a write has failed; a quota or a policy will refuse the next one too


class CountStore:
    def __init__(self, service: Service, writer: Writer, period: float) -> None:
        self._cache, self._kube, self._writer, self._period = service.cache, service.kube, writer, period
        self._is_loaded = False
        self._size: WorkloadSize | None = None  # as the API server last gave it
        self._unconfirmed: LearnedCount | None = None  # a write that failed, and may have landed all the same
        self._written_at = time.monotonic()  # so that a restart is no reason for a checkpoint
        self._read_problem = self._write_problem = ""

    @property
    def stored(self) -> LearnedCount:
        return _count_in(self._size)

    @property
    def problem(self) -> str:
        """Why the safeguards are not known, or would not outlive a crash. While there is one, nothing scales in."""
        return self._read_problem or self._write_problem

    async def load(self, workload: Workload) -> LearnedCount | None:
        """What is stored, the first time and whenever someone else has changed or deleted it. Otherwise None."""
        key, self._read_problem = _key_of(workload), self._cache_problem()
        is_as_known = self._is_loaded and _count_in(self._cache[WORKLOAD_SIZE].get(key)) == self.stored
        if self._read_problem or is_as_known:
            return None
        try:
            size = await self._kube.get(WORKLOAD_SIZE, key)
        except UnavailableError as error:
            self._read_problem = f"the WorkloadSize {key.name} cannot be read: {error}"
            return None
        is_ours = self._is_loaded and _count_in(size) in (self.stored, self._unconfirmed)
        self._size, self._is_loaded = size, True
        return None if is_ours else self.stored

    async def save(self, workload: Workload, learned: LearnedCount) -> None:
        """A hold is written at once, other news now and then, and nothing over what has not been read."""
        wait = _RETRY_PERIODS * self._period if self._write_problem else _WAITS[news_in(learned, self.stored)]
        if self._is_loaded and time.monotonic() >= self._written_at + wait:
            await self._write(workload, learned)

    async def _write(self, workload: Workload, learned: LearnedCount) -> None:
        key, body = _key_of(workload), manifest_for(_reference_to(workload), WorkloadSizeStatus(count=learned))
        if self.stored != LearnedCount() and self._size:
            body["metadata"]["uid"] = self._size.metadata.uid  # or this could bring back what a user has just deleted
        self._unconfirmed, self._written_at = learned, time.monotonic()
        try:
            self._size = await self._writer.apply(WORKLOAD_SIZE, key, body)
        except UnavailableError as error:
            self._write_problem = f"the WorkloadSize {key.name} cannot be written: {error}"
        else:
            self._unconfirmed, self._write_problem = None, ""

    def _cache_problem(self) -> str:
        is_installed = self._cache.installed(WORKLOAD_SIZE)
        missing = "" if is_installed else f"the CRD of WorkloadSizes is missing; run: {INSTALL_COMMAND}"
        return self._cache.stale_reason([WORKLOAD_SIZE]) or missing


def _count_in(size: WorkloadSize | None) -> LearnedCount:
    return size.status.count if size else LearnedCount()


def _reference_to(workload: Workload) -> OwnerReference:
    """A scale has the UID of its workload."""
    return OwnerReference(workload.kind.api_version, workload.kind.name, workload.key.name, workload.scale.metadata.uid)


def _key_of(workload: Workload) -> Key:
    return workload_size_key(workload.key.namespace, _reference_to(workload))
