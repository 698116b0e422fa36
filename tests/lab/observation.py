"""Reads the API server, Prometheus and the machine into the records.

Pods are read as plain JSON, so that the judge does not share a mistake with trimtab's own accounting.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import aiohttp
import msgspec

from tests.lab.client import Stopwatch
from tests.lab.record import PERIOD, MachineRecord, PodState, Record, Snapshot, Usage
from tests.lab.workloads import NAMESPACE
from trimtab.api.kinds import POD, SLA, Kind
from trimtab.api.schema import Json
from trimtab.api.size import amount_of
from trimtab.kube.client import Kube
from trimtab_sandbox.workload import CONTAINER

_USAGE_WINDOW = "45s"  # cAdvisor samples every 10 to 20 s, and a rate needs two samples


async def list_json(kube: Kube, kind: Kind) -> list[Json]:
    return msgspec.json.decode(await kube.request("GET", kind.path(NAMESPACE)))["items"]


async def take_snapshots(kube: Kube, records: Sequence[Record], watch: Stopwatch) -> None:
    """Until each record's scene has ended."""
    restarts_at_start = {pod["metadata"]["name"]: _restarts(pod) for pod in await list_json(kube, POD)}
    restarts = defaultdict(dict)  # by workload and pod, since a pod's restarts still count when it is gone
    for at in range(0, int(max(record.scene.seconds for record in records)) + 1, PERIOD):
        await watch.sleep_until(at)
        statuses = {sla["metadata"]["name"]: sla.get("status", {}) for sla in await list_json(kube, SLA)}
        pods = defaultdict(list)
        for pod in await list_json(kube, POD):
            name, workload = pod["metadata"]["name"], pod["metadata"]["labels"]["app"]
            restarts[workload][name] = _restarts(pod) - restarts_at_start.get(name, 0)
            if "deletionTimestamp" not in pod["metadata"]:
                pods[workload].append(_state(pod))
        for record in records:
            if at <= record.scene.seconds:
                status = statuses.get(record.name, {})
                snapshot = Snapshot(
                    at=at,
                    pods=tuple(pods[record.name]),
                    restarts=sum(restarts[record.name].values()),
                    binding=status.get("binding", ""),
                    conditions=" ".join(map(_condition, status.get("conditions", ()))),
                )
                record.snapshots.append(snapshot)


def _restarts(pod: Json) -> int:
    return sum(status["restartCount"] for status in pod["status"].get("containerStatuses", ()))


def _state(pod: Json) -> PodState:
    resources = next(each for each in pod["spec"]["containers"] if each["name"] == CONTAINER)["resources"]
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return PodState(
        name=pod["metadata"]["name"],
        ready=conditions.get("Ready") == "True",
        request=amount_of(resources["requests"], "cpu"),
        limit=amount_of(resources.get("limits", {}), "cpu"),
        memory=amount_of(resources["requests"], "memory"),
    )


def _condition(condition: Json) -> str:
    mark = {"True": "", "False": "!"}.get(condition["status"], "?")
    return f"{mark}{condition['type']}:{condition['reason']}"


async def watch_machine(machine: MachineRecord, seconds: float, watch: Stopwatch) -> None:
    idle_before, total_before = _cpu_ticks()
    for at in range(PERIOD, int(seconds) + 1, PERIOD):
        await watch.sleep_until(at)
        idle, total = _cpu_ticks()
        machine.busy.append(1 - (idle - idle_before) / max(total - total_before, 1))
        idle_before, total_before = idle, total


def _cpu_ticks() -> tuple[int, int]:
    """Idle, and in all. Time that a hypervisor stole counts as busy."""
    user, nice, system, idle, iowait, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return idle + iowait, user + nice + system + idle + iowait + irq + softirq + steal


async def read_usage(prometheus_url: str, record: Record, watch: Stopwatch) -> None:
    def rate(counter: str) -> str:
        labels = f'namespace="{NAMESPACE}",pod=~"{record.name}-.*",container="{CONTAINER}"'
        return f"max by (pod) (rate(container_cpu_{counter}_total{{{labels}}}[{_USAGE_WINDOW}]))"

    async def over_time(query: str) -> dict[int, float]:
        start = round(watch.started_at)
        parameters = {"query": query, "start": start, "end": start + record.scene.seconds, "step": PERIOD}
        async with aiohttp.request("GET", f"{prometheus_url}/api/v1/query_range", params=parameters) as response:
            result = (await response.json())["data"]["result"]
        return {round(time - start): float(value) for series in result for time, value in series["values"]}

    total = await over_time(f"1000 * sum({rate('usage_seconds')})")
    busiest = await over_time(f"1000 * max({rate('usage_seconds')})")
    throttled = await over_time(f"max({rate('cfs_throttled_periods')} / ({rate('cfs_periods')} > 0))")
    record.usage = {at: Usage(total[at], busiest[at], throttled.get(at, 0)) for at in total}
