"""Keeps each workload's state in step with its WorkloadSize: it takes in what is stored, and sends what is not."""

import math
import time
from dataclasses import dataclass, field

from trimtab.api.meta import Key
from trimtab.api.workload_size import WORKLOAD_SIZE, ContainerSize, Learned, WorkloadSize
from trimtab.matching.managed_pod import ManagedPod
from trimtab.messages.nodescales import Binding, Entry
from trimtab.messages.rollups import Rollup
from trimtab.runtime.cache import Cache
from trimtab.sizing import checkpoint
from trimtab.sizing.checkpoint import News
from trimtab.sizing.constants import CHECKPOINT_SECONDS
from trimtab.sizing.state import PodState, WorkloadState

_REPEAT_PERIODS = 2  # after which an urgent one that is still not stored is sent again
_IDLE_SECONDS = 600  # for which the state of a workload with no pod here is kept, as through a rollout
_UNSETTLED = (Binding.STARTING, Binding.LEARNING, Binding.NO_SAMPLES, "")


@dataclass
class _Workload:
    state: WorkloadState = field(default_factory=WorkloadState)
    stored: WorkloadSize | None = None  # the version that the state has taken in
    used_at: float = 0
    looked_at: float = -math.inf
    sent_at: float = -math.inf
    sent_holds: Learned | None = None


class Workloads:
    def __init__(self, cache: Cache, period: float) -> None:
        self._cache, self._period = cache, period
        self._known: dict[tuple[Key, str], _Workload] = {}  # by WorkloadSize and container

    def not_loaded(self) -> str:
        """Why what is stored cannot be known now. Until it can, nothing shrinks."""
        synced = self._cache[WORKLOAD_SIZE].synced
        return self._cache.stale_reason([WORKLOAD_SIZE]) or (synced.problem if synced else "")

    def state_of(self, managed: ManagedPod) -> WorkloadState:
        key, name = managed.workload_size_key, managed.container.name
        workload = self._known.get((key, name)) or self._known.setdefault((key, name), _Workload())
        workload.used_at = time.monotonic()
        size = self._cache[WORKLOAD_SIZE].get(key)
        if size is not workload.stored and (size or self._is_absent(key)):
            if workload.stored and (size is None or size.metadata.uid != workload.stored.metadata.uid):
                workload.state, workload.sent_at = checkpoint.after_deletion(workload.state), -math.inf
            workload.stored = size
            if size and (container := size.status.container(name)):
                checkpoint.absorb(workload.state, container.learned)
        return workload.state

    def rollup_due(self, managed: ManagedPod, pod: PodState, entry: Entry) -> Rollup | None:
        """Call it after a step. It takes the rollup to be sent."""
        workload, now = self._known[managed.workload_size_key, managed.container.name], time.monotonic()
        state, policy = workload.state, managed.policy
        has_new_hold = state.holds is not workload.sent_holds
        if not has_new_hold and now - workload.looked_at < _REPEAT_PERIODS * self._period:
            return None
        workload.looked_at, workload.sent_holds = now, state.holds

        stored = workload.stored.status.container(entry.container) if workload.stored else None
        news = checkpoint.news_in(
            state,
            stored.learned if stored else Learned(),
            keeps_peak=policy.kept_peak > 0,
            shrinks_memory=policy.memory_policy == "GrowAndShrink",
        )
        if news is News.NONE and (stored is None or (stored.reason in _UNSETTLED and entry.binding not in _UNSETTLED)):
            news = News.SLOW
        if news is News.NONE or (news is News.SLOW and now - workload.sent_at < CHECKPOINT_SECONDS):
            return None
        workload.sent_at = now
        use, learned = round(1000 * pod.use.cores), checkpoint.learned_in(state)
        container = ContainerSize(entry.container, pod.template, use, entry.capped, entry.binding, learned)
        return Rollup(managed.workload, container, is_urgent=news is News.URGENT)

    def forget_idle(self) -> None:
        cutoff = time.monotonic() - _IDLE_SECONDS
        self._known = {key: workload for key, workload in self._known.items() if workload.used_at > cutoff}

    def _is_absent(self, key: Key) -> bool:
        """The cache also lacks one while it is filled anew, and one that cannot be read."""
        return not self.not_loaded() and key not in self._cache[WORKLOAD_SIZE].stubs
