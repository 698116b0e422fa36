"""Each workload's past CPU, memory and requests, from cAdvisor's and kube-state-metrics' series in Prometheus.

A container's figure is that of its workload's highest pod, since one template must serve them all. Queries go by
namespace and page, so that no reply grows with the cluster or with the length of the history.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.metrics.prometheus import Prometheus, RefusedQueryError
from trimtab.metrics.ranges import query_range
from trimtab.sizing.slow.law import Resources

MAX_CELLS = 20_000_000  # containers times steps
_PAGE = 288  # steps
_LEAST_RATE_WINDOW = 120  # seconds, for two scrapes

_CONTAINERS = 'container!="",container!="POD",pod!=""'
_SIGNALS = (
    "rate(container_cpu_usage_seconds_total{{{scope}}}[{rate_window}s])",
    "max_over_time(container_memory_working_set_bytes{{{scope}}}[{step}s])",
    'kube_pod_container_resource_requests{{{scope},resource="cpu"}}',
    'kube_pod_container_resource_requests{{{scope},resource="memory"}}',
)
# The series that gives each kind's owner, and its label for the object's name.
_OWNER_SERIES = {
    "Pod": ("kube_pod_owner", "pod"),
    "ReplicaSet": ("kube_replicaset_owner", "replicaset"),
    "Job": ("kube_job_owner", "job_name"),
}
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # the characters of generated names
_POD_NAMES = {
    "CronJob": re.compile(rf"(.+)-\d{{8}}-{_RANDOM}{{5}}"),
    "Deployment": re.compile(rf"(.+)-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}"),
    "DaemonSet": re.compile(rf"(.+)-{_RANDOM}{{5}}"),
    "StatefulSet": re.compile(r"(.+)-\d+"),
}


class Owner(NamedTuple):
    kind: str
    name: str


class WorkloadContainer(NamedTuple):
    namespace: str
    kind: str
    workload: str
    container: str


class UsageHistory(NamedTuple):
    """A row for each step from `start`, and a column for each container. NaN is a missing sample."""

    containers: list[WorkloadContainer]
    start: float
    step: int
    used: Resources
    requested: Resources


async def read_usage_history(
    prometheus: Prometheus, namespace: str | None, end: float, steps: int, step: int
) -> UsageHistory:
    """Of one namespace, or of all. Raises SourceError."""
    start = end - steps * step
    found: dict[WorkloadContainer, Floats] = defaultdict(lambda: np.full((len(_SIGNALS), steps), np.nan))
    for first, last in _pages(start, steps, step):
        span = round(last - first) + step
        for each in await _namespaces(prometheus, namespace, last, span):
            owners = await _owners(prometheus, each, last, span)
            for signal, template in enumerate(_SIGNALS):
                scope = f"{_in(each)},{_CONTAINERS}"
                inner = template.format(scope=scope, step=step, rate_window=max(step, _LEAST_RATE_WINDOW))
                # `max`, since a restarted container leaves a second series behind.
                query = f"max by (pod, container) ({inner})"
                for labels, times, values in await query_range(prometheus, query, each, first, last, step):
                    key = WorkloadContainer(each, *workload_of(labels["pod"], owners), labels["container"])
                    np.fmax.at(found[key][signal], np.round((times - start) / step).astype(int) - 1, values)
                    if len(found) * steps > MAX_CELLS:
                        raise RefusedQueryError(f"containers times steps come to more than {MAX_CELLS:,}")
    containers = sorted(key for key, signals in found.items() if not np.isnan(signals[:2]).all())
    table = np.array([found[key] for key in containers]).reshape(-1, len(_SIGNALS), steps).transpose(1, 2, 0)
    return UsageHistory(containers, start, step, Resources(*table[:2]), Resources(*table[2:]))


def workload_of(pod: str, owners: Mapping[Owner, Owner]) -> Owner:
    """The pod's topmost owner. Where kube-state-metrics does not give it, the form of the pod's name does."""
    owner = owners.get(Owner("Pod", pod))
    if owner and (owner in owners or owner.kind != "ReplicaSet"):
        return owners.get(owner, owner)
    for kind, pattern in _POD_NAMES.items():
        if match := pattern.fullmatch(pod):
            return Owner(kind, match[1])
    return owner or Owner("Pod", pod)


def _pages(start: float, steps: int, step: int) -> Iterator[tuple[float, float]]:
    """The ends of each page's first and last step, since a query looks back."""
    for first in range(0, steps, _PAGE):
        yield start + (first + 1) * step, start + min(first + _PAGE, steps) * step


def _in(namespace: str) -> str:
    return f"namespace={json.dumps(namespace, ensure_ascii=False)}"


async def _namespaces(prometheus: Prometheus, only: str | None, at: float, span: int) -> list[str]:
    if only:
        return [only]
    series = f'container_cpu_usage_seconds_total{{namespace!="",{_CONTAINERS}}}'
    found = await prometheus.query(f"count by (namespace) (last_over_time({series}[{span}s]))", "", at)
    return [each.metric["namespace"] for each in found]


async def _owners(prometheus: Prometheus, namespace: str, at: float, span: int) -> dict[Owner, Owner]:
    """Each object's controller, or the object itself if it has none."""
    owners = {}
    for kind, (metric, label) in _OWNER_SERIES.items():
        series = f'{metric}{{{_in(namespace)},owner_is_controller!="false"}}'
        query = f"count by ({label}, owner_kind, owner_name) (last_over_time({series}[{span}s]))"
        for each in await prometheus.query(query, namespace, at):
            owned = Owner(kind, each.metric.get(label, ""))
            owner = Owner(each.metric.get("owner_kind", ""), each.metric.get("owner_name", ""))
            owners[owned] = owned if owner.kind in ("", "<none>", "Node") else owner
    return owners
