"""Reads a container's CPU quota from its cgroup twenty times a second, which the API server learns of only later."""

import asyncio
from typing import NamedTuple

from tests.lab.observation import list_json
from tests.lab.run import Lab
from trimtab.api.kinds import POD

# It forks nothing in its loop. The pipe that nobody writes to is its sleep.
_WATCH = """
file=$(find /sys/fs/cgroup/ -path "*$1*" \\( -name cpu.cfs_quota_us -o -name cpu.max \\) -print -quit)
[[ $file ]] || { echo "container $1 has no cgroup" >&2; exit 1; }
exec 3<> <(:)
while ((SECONDS < $2)) && read -r quota _ <"$file"; do
    [[ $quota == "$last" ]] || echo "$EPOCHREALTIME $quota"
    last=$quota
    read -r -t 0.05 -u 3
done
exit 0
"""
_MICROSECONDS_A_MILLICORE = 100  # in each period of 100 ms


class Quota(NamedTuple):
    since: float  # by the lab's time
    millicores: int


async def watch_quota(lab: Lab, workload: str) -> list[Quota]:
    """Each quota of the workload's one container, until the scenes or the container end."""
    (pod,) = (each for each in await list_json(lab.kube, POD) if each["metadata"]["labels"]["app"] == workload)
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    printed = await asyncio.to_thread(lab.cluster.run, "bash", "-c", _WATCH, "watch", container, f"{lab.seconds:.0f}")
    changes = (line.split() for line in printed.splitlines())
    return [Quota(float(time) - lab.started_at, int(quota) // _MICROSECONDS_A_MILLICORE) for time, quota in changes]
