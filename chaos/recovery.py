"""Times how soon control resumes after a replica is lost for good, and after NATS is wiped."""

import asyncio
import itertools
import json
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from chaos.checker.audit import AuditLog, Record
from chaos.diary import Diary
from chaos.hazards import Hazards
from chaos.matchmaker import Matchmaker
from chaos.replica import Replica
from chaos.rig import CONTROLLERS, Rig, Setup, rig_in
from chaos.work import NAMESPACE, OBJECTS, Work
from trimtab.api.kinds import POD, SLA
from trimtab.api.meta import Key
from trimtab.runtime.jobs import in_background
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.settings import LEASE_SECONDS

_WIPES = 3
_WORK = [name for name in OBJECTS if name.endswith(("/sized", "/standby", "/inplace"))]


async def measure(folder: Path, nats_servers: int) -> None:
    setup = Setup(period=5, lease_seconds=LEASE_SECONDS, nats_servers=nats_servers)
    diary = Diary(folder / "diary.jsonl")
    async with rig_in(folder, setup) as rig, in_background(Hazards(rig.cluster.kube, diary).answer_probes()):
        trial = _Trial(rig, diary)
        await trial.prepare()
        await trial.time("no fault", lambda: asyncio.sleep(0))
        for _ in range(_WIPES):
            await trial.time("NATS wiped", lambda: rig.nats.crash(*rig.nats.names, seconds=0, wipe=True))
        for service in CONTROLLERS:
            await trial.time(f"{service} lost", lambda: trial.lose(service))  # noqa: B023


class _Trial:
    """At the moment of a fault, asks for a new size, count, image and allocation, and waits for each write."""

    def __init__(self, rig: Rig, diary: Diary) -> None:
        self._rig, self._work, self._audit = rig, Work(rig.cluster.kube), AuditLog(rig.cluster.plane.audit_log)
        self._matchmaker, self._rounds = Matchmaker(rig.cluster.kube, rig.allocators, diary), itertools.count(1)

    async def prepare(self) -> None:
        for name in _WORK:
            await self._work.create(name)
        await self._work.load("sized", 2)
        await self._matchmaker.allocate("inplace", "first")

    async def time(self, label: str, fault: Callable[[], Awaitable[None]]) -> None:
        await self._matchmaker.release()
        await asyncio.sleep(10)  # for the last round's changes to end
        round_, started = next(self._rounds), time.time()
        cpu, count = f"{450 + 50 * round_}m", 3 if round_ % 2 else 5
        await fault()
        await self._rig.cluster.kube.patch(SLA, Key(NAMESPACE, "sized"), {"spec": {"minResources": {"cpu": cpu}}})
        await self._work.count("standby", count)
        await self._work.update("inplace", round_)
        allocation = asyncio.create_task(self._matchmaker.allocate("inplace", f"round-{round_}"))
        signs = {
            "size": ("pods/resize", f'"{cpu}"'),
            "count": ("deployments/scale", ""),
            "fleet": ("pods", f'example/game:{round_}"'),
            "allocation": ("gameservers", f'"round-{round_}"'),
        }
        if count == 3:  # the scale falls only after the gray steps, of which the first parks a pod
            signs["count"] = "pods", "kapacitystack.io/pod-state"
        seconds = {name: (await self._first(started, *sign)).time - started for name, sign in signs.items()}
        await allocation
        print(f"{label:18}", *(f"{name} {value:4.1f} s " for name, value in seconds.items()), flush=True)

    async def lose(self, service: str) -> None:
        """The replica that has our work. Its peer stays alone from then on."""
        pods = await self._rig.cluster.kube.list(POD, NAMESPACE, "app=sized")
        partition = {
            "watcher": SLA.token,
            "aggregator": partition_of(Key(NAMESPACE, "sized")),
            "horizontal": partition_of(Key(NAMESPACE, "standby")),
            "gameserver": partition_of(Key(NAMESPACE, "inplace")),
        }.get(service, partition_of(pods[0].spec.node_name))
        (holder,) = (replica for replica in self._rig.replicas_of(service) if partition in _held_by(replica))
        await holder.supervisor.stop(holder.name)  # its launcher's end kills it, with no time to hand over

    async def _first(self, since: float, resource: str, text: str) -> Record:
        """For a size, the write to the last of the two pods."""
        async with asyncio.timeout(120):
            while True:
                found = [
                    record
                    for record in self._audit.read()
                    if record.by_trimtab and record.time > since and record.resource == resource
                    if text in json.dumps(record.request)
                ]
                if len(found) >= (needed := 2 if resource == "pods/resize" else 1):
                    return found[needed - 1]
                await asyncio.sleep(0.5)


def _held_by(replica: Replica) -> list[str]:
    lines = replica.supervisor.log_of(replica.name).read_text().splitlines()
    return list(json.loads([line for line in lines if "holding partitions" in line][-1])["partitions"])
