"""Plays scenes side by side on a cluster of their own."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path

import yaml

from tests.e2e.chart import with_chart
from tests.e2e.cluster import NODE_PORTS, PROMETHEUS_URL_FOR_PODS, Cluster
from tests.lab import report, software
from tests.lab.client import Address, Stopwatch, is_answered, send_load
from tests.lab.observation import list_json, read_usage, take_snapshots, watch_machine
from tests.lab.record import MachineRecord, Record
from tests.lab.scenes import SCALE_IN, Arm, Scene
from tests.lab.workloads import NAMESPACE, Workload
from tests.programs import TRIMTAB, attempt
from tests.waiting import eventually
from trimtab.api.kinds import DEPLOYMENT, POD, SLA
from trimtab.api.meta import Key
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab_cli.output import progress
from trimtab_deploy.roles import ROLES
from trimtab_sandbox.manifests import apply, manifest
from trimtab_sandbox.workload import CONTAINER

_UNUSED_SERVICES = ("gameserver", "simulator", "workbench", "console")
# The templates request several times what the machine has, and a full node is not what the lab is about.
_NODE_CPUS = 48
# On such a node a request is only a weight, and with the chart's own the workloads would starve trimtab.
_SERVICE_CPU = "1000m"
# A start takes seconds of CPU, and with more at once the pods would miss their probes.
_STARTS_AT_ONCE = 8
_START_PATIENCE = 180  # seconds
_SUGGEST_AT = 30  # by then, Prometheus has seen the load


async def play(
    scenes: Sequence[Scene], seed: int, image: str, output: Path | None, *, agent: bool = False
) -> tuple[list[Record], MachineRecord]:
    async with deployed(scenes, image, output, agent=agent) as lab:
        await lab.play(seed)
    return list(lab.records.values()), lab.machine


@asynccontextmanager
async def deployed(scenes: Sequence[Scene], image: str, output: Path | None, *, agent: bool) -> AsyncIterator["Lab"]:
    """A cluster with the chart, on which every workload answers. The evidence is saved before it is removed."""
    ports = count(NODE_PORTS[0])
    workloads = [Workload(scene, arm, next(ports)) for scene in scenes for arm in scene.arms]
    repository, _, tag = image.rpartition(":")
    values = {"image.repository": repository, "image.tag": tag, "recommender.prometheusUrl": PROMETHEUS_URL_FOR_PODS}
    values["agent.enabled"] = "true" if agent else "false"
    values |= {f"{service}.enabled": "false" for service in _UNUSED_SERVICES}
    values |= {
        f"{service}.resources.requests.cpu": _SERVICE_CPU for service in ("nats", *(role.name for role in ROLES))
    }

    _announce("Starting a cluster, and installing the chart")
    async with (
        with_chart(values, (image, software.IMAGE), cpus=_NODE_CPUS) as cluster,
        Kube(KubeSettings(kubeconfig=str(cluster.kubeconfig)), "lab") as kube,
    ):
        lab = Lab(cluster, kube, workloads)
        try:
            _announce(f"Starting {len(workloads)} workloads")
            await lab.deploy(image)
            _announce(f"Playing for {lab.seconds:.0f} s")
            yield lab
        finally:
            if output:
                await lab.save(output)


def _announce(step: str) -> None:
    progress(f"{time.strftime('%X')} {step}")


class Lab:
    def __init__(self, cluster: Cluster, kube: Kube, workloads: Sequence[Workload]) -> None:
        self.cluster, self.kube, self.workloads = cluster, kube, workloads
        self.records = {workload.name: Record(workload.scene, workload.arm) for workload in workloads}
        self.machine = MachineRecord()
        self.started_at = 0.0  # the lab's time 0, by the clock
        self.seconds = max(workload.scene.seconds for workload in workloads)
        # Asked now, since waiting for Docker would hold up the load.
        self._node_address, self._prometheus_url = cluster.container_address, cluster.prometheus_url
        self._notes: list[str] = []

    async def deploy(self, image: str) -> None:
        """Returns when every workload is ready and answers."""
        turns = asyncio.Semaphore(_STARTS_AT_ONCE)

        async def start(workload: Workload) -> None:
            scene = workload.scene
            async with turns:
                await apply(self.kube, [workload.service(), workload.deployment(image)])
                await self._until_ready(workload)
            request = scene.first_request or scene.phases[0].request
            await eventually(partial(is_answered, self._address_of(workload), request))  # kube-proxy trails

        await apply(self.kube, [manifest("v1", "Namespace", NAMESPACE)])
        async with asyncio.TaskGroup() as starts:
            for workload in self.workloads:
                starts.create_task(start(workload))
        for workload in self.workloads:  # a later start may have cost an earlier one its probes
            await self._until_ready(workload)

    def _address_of(self, workload: Workload) -> Address:
        return self._node_address, workload.node_port

    async def _until_ready(self, workload: Workload) -> None:
        for _ in range(_START_PATIENCE):
            deployment = json.loads(await self.kube.request("GET", DEPLOYMENT.path(NAMESPACE, workload.name)))
            if deployment["status"].get("readyReplicas") == workload.scene.replicas:
                return
            await asyncio.sleep(1)
        raise TimeoutError(f"{workload.name} was not ready after {_START_PATIENCE} s; is the machine busy?")

    async def play(self, seed: int) -> None:
        await apply(self.kube, filter(None, (workload.sla() for workload in self.workloads)))
        schedules = {workload.name: workload.scene.schedule(seed) for workload in self.workloads}
        watch = Stopwatch()
        self.started_at = watch.started_at
        self._notes.append(f"Seed {seed}. Time 0 is {datetime.fromtimestamp(watch.started_at, UTC):%FT%TZ}.")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(take_snapshots(self.kube, list(self.records.values()), watch))
            tasks.create_task(watch_machine(self.machine, self.seconds, watch))
            for workload in self.workloads:
                schedule, record = schedules[workload.name], self.records[workload.name]
                tasks.create_task(send_load(self._address_of(workload), schedule, watch, record, self.machine))
                tasks.create_task(self._direct(workload, watch))
        for record in self.records.values():
            await read_usage(self._prometheus_url, record, watch)

    async def _direct(self, workload: Workload, watch: Stopwatch) -> None:
        """Does to a workload what its scene says, apart from the load."""
        scene = workload.scene
        if workload.arm is Arm.SUGGEST:
            await watch.sleep_until(_SUGGEST_AT)
            await self._follow_suggestion(workload, watch)
        if scene.kill_at is not None:
            await watch.sleep_until(scene.kill_at)
            await self._kill(workload)
        if scene.rollout_at is not None:
            await watch.sleep_until(scene.rollout_at)
            change = {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}}
            await self.kube.patch(DEPLOYMENT, Key(NAMESPACE, workload.name), change)

    async def _follow_suggestion(self, workload: Workload, watch: Stopwatch) -> None:
        flags = [f"--namespace={NAMESPACE}", f"--kubeconfig={self.cluster.kubeconfig}"]
        flags.append(f"--prometheus-url={self._prometheus_url}")
        if bounds := workload.scene.replica_bounds:
            flags += [f"--min-replicas={bounds[0]}", f"--max-replicas={bounds[1]}"]
        # At a low priority, since several Python programs that start at once would starve the pods.
        result = await attempt("nice", *TRIMTAB, "suggest", f"deployment/{workload.name}", *flags)
        self._notes.append(f"--- suggest for {workload.name}, at {watch.now():.0f} s\n{result.output}{result.errors}")
        if result.code != 0:
            self.records[workload.name].problem = f"suggest failed: {result.errors.strip()}"
            _announce(f"{workload.name}: {self.records[workload.name].problem}")
            return
        sla = yaml.safe_load(result.output)
        sla["spec"] |= {"mode": "Auto"} | (SCALE_IN if "maxReplicas" in sla["spec"] else {})
        await apply(self.kube, [sla])

    async def _kill(self, workload: Workload) -> None:
        """As a crash would: the container restarts in the same pod, at whatever size that has."""
        for pod in await list_json(self.kube, POD):
            if pod["metadata"]["labels"]["app"] != workload.name:
                continue
            for status in pod["status"].get("containerStatuses", ()):
                if status["name"] == CONTAINER and "running" in status["state"]:
                    container = status["containerID"].removeprefix("containerd://")
                    kill = ("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", container)
                    await asyncio.to_thread(self.cluster.run, *kill)

    async def save(self, directory: Path) -> None:
        """What it takes to explain a failure after the cluster is gone."""
        kubectl = self.cluster.kubectl
        files = {f"timelines/{name}.txt": report.timeline(each, self.machine) for name, each in self.records.items()}
        files["notes.txt"] = "\n".join(self._notes)
        files["slas.yaml"] = kubectl("get", SLA.plural, f"--namespace={NAMESPACE}", "--output=yaml")
        files["pods.txt"] = kubectl("get", "pods", "--all-namespaces")
        columns = "FIRST:.firstTimestamp,LAST:.lastTimestamp,AT:.eventTime,COUNT:.count,OBJECT:.involvedObject.name"
        files["events.txt"] = kubectl(
            "get",
            "events",
            f"--namespace={NAMESPACE}",
            "--sort-by=.metadata.creationTimestamp",
            f"--output=custom-columns={columns},REASON:.reason,MESSAGE:.message",
        )
        for service in kubectl("get", "deployments", "--namespace=trimtab", "--output=name").split():
            files[f"logs/{service.rpartition('-')[2]}.log"] = kubectl("logs", "--namespace=trimtab", service)
        for agent in kubectl("get", "daemonsets", "--namespace=trimtab", "--output=name").split():
            files["logs/agent.log"] = kubectl("logs", "--namespace=trimtab", agent)
        for name, text in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text + "\n")
