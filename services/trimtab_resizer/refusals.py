"""Remembers which resource of which container was refused, so that it never holds up the other. No I/O and no clock.

A resize is refused as a whole. After a refusal of CPU and memory together, each is therefore sent alone. One that is
refused alone waits, twice as long each time, while the other goes on. All is forgotten once it has changed after all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from msgspec import structs

from trimtab.api.pod import Pod, ResizeState
from trimtab.api.size import Amount, Resource
from trimtab.capacity.accounting import lifelong
from trimtab.messages.refusals import Refusal
from trimtab.runtime.backoff import backoff
from trimtab_resizer.plan import Resize

FIRST_WAIT, LONGEST_WAIT = 5, 300  # seconds
_LONGEST_INFEASIBLE_WAIT = 3600  # its kubelet is unlikely ever to answer otherwise
_LONGEST_CAUSE = 300  # characters


@dataclass(frozen=True)
class _Record:
    refusal: Refusal
    stays_at: Amount
    failures: int  # 0 while it has only been refused together with the other resource
    retry_at: float


class Refusals:
    def __init__(self) -> None:
        self._records: dict[str, dict[tuple[str, Resource], _Record]] = {}  # by pod UID, then container and resource
        self._sent: dict[str, Resize] = {}  # each pod's last, until the kubelet has applied it

    def __bool__(self) -> bool:
        return bool(self._records)

    def narrowed(self, resize: Resize, now: float) -> Resize | None:
        """The part of the resize to send now."""
        if resize.withdraws or resize.pod.metadata.uid not in self._records:
            return resize
        records = {resource: self._record_on(resize, resource) for resource in resize.resources}
        if not any(records.values()):
            return resize
        failures = {
            resource: record.failures if record else 0
            for resource, record in records.items()
            if record is None or record.retry_at <= now
        }
        parts = {resource: resize.only(resource) for resource in failures}
        first = min(parts, key=lambda resource: (not parts[resource].grows, failures[resource]), default=None)
        return parts[first] if first else None

    def note_sent(self, resize: Resize) -> None:
        self._sent[resize.pod.metadata.uid] = resize

    def note_refused(self, resize: Resize, cause: str, now: float, *, infeasible: bool = False) -> None:
        records = self._records.setdefault(resize.pod.metadata.uid, {})
        for resource in resize.resources:
            last = self._record_on(resize, resource)
            failures = (last.failures if last else 0) + 1 if len(resize.resources) == 1 else 0
            first, most = (LONGEST_WAIT, _LONGEST_INFEASIBLE_WAIT) if infeasible else (FIRST_WAIT, LONGEST_WAIT)
            wait = backoff(failures, first=first, most=most)
            for name, old, new in _changes(resize, resource):
                uid, grows = resize.pod.metadata.uid, new.exceeds(old)
                refusal = Refusal(uid, name, resource, grows, cause[:_LONGEST_CAUSE], infeasible)
                records[name, resource] = _Record(refusal, old, failures, now + wait if failures else now)

    def note_withdrawn(self, withdrawal: Resize, now: float) -> bool:
        """Returns whether it took back a resize of ours. What others asked for says nothing of what we would."""
        pod = withdrawal.pod
        sent = self._sent.pop(pod.metadata.uid, None)
        if sent is None or not withdrawal.sizes.keys() & sent.sizes.keys() or not _is_in_spec(sent, pod):
            return False
        state = pod.resize_state(pod.spec.containers[0])
        self.note_refused(sent, pod.kubelet_answer, now, infeasible=state is ResizeState.INFEASIBLE)
        # The withdrawal may have had to leave a limit where it was.
        records = self._records[pod.metadata.uid]
        for (name, resource), record in records.items():
            if name in withdrawal.sizes and resource in sent.resources:
                records[name, resource] = replace(record, stays_at=withdrawal.sizes[name][resource])
        return True

    def follow(self, pod: Pod) -> None:
        """Take in the pod's newest version."""
        uid = pod.metadata.uid
        if uid not in self._sent and uid not in self._records:
            return
        if not all(pod.is_allocated(each) and pod.resize_state(each) is ResizeState.DONE for each in lifelong(pod)):
            return
        self._sent.pop(uid, None)
        sizes = {container.name: container.resources.size for container in pod.all_containers}
        records = self._records.pop(uid, {})
        if kept := {key: each for key, each in records.items() if sizes[key[0]][key[1]] == each.stays_at}:
            self._records[uid] = kept

    def forget(self, pod: Pod) -> None:
        self._records.pop(pod.metadata.uid, None)
        self._sent.pop(pod.metadata.uid, None)

    def of(self, pod: Pod, now: float) -> list[Refusal]:
        """Those that are known to be of one resource."""
        records = self._records.get(pod.metadata.uid, {}).values()
        return [structs.replace(each.refusal, due=each.retry_at <= now) for each in records if each.failures]

    def _record_on(self, resize: Resize, resource: Resource) -> _Record | None:
        records = self._records.get(resize.pod.metadata.uid, {})
        for name, old, new in _changes(resize, resource):
            if (record := records.get((name, resource))) and record.refusal.covers(old, new):
                return record
        return None


def _changes(resize: Resize, resource: Resource) -> Iterator[tuple[str, Amount, Amount]]:
    for name, before in resize.before.items():
        if before[resource] != resize.sizes[name][resource]:
            yield name, before[resource], resize.sizes[name][resource]


def _is_in_spec(resize: Resize, pod: Pod) -> bool:
    return all(
        each.resources.size == resize.sizes[each.name] for each in pod.all_containers if each.name in resize.sizes
    )
