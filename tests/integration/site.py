"""A namespace and a 4-CPU node of one test's own, and the ways to look at them."""

import json
from functools import partial
from pathlib import Path

import aiohttp

from tests.programs import run
from tests.waiting import eventually
from trimtab.api.kinds import NODE, POD, SERVICE, SLA
from trimtab.api.meta import Key, find_condition
from trimtab_sandbox import manifests
from trimtab_sandbox.nodes.load import PREFIX
from trimtab_sandbox.workload import CONTAINER, Workload, guaranteed


async def fetch(url):
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return response.status, await response.text()


class Site:
    """On a Sandbox, or on a bare Cluster."""

    def __init__(self, sandbox, name):
        self.sandbox, self.kube, self.name = sandbox, sandbox.kube, name

    async def __aenter__(self):
        await self.apply(manifests.manifest("v1", "Namespace", self.name))
        await self.kube.create(NODE, "", manifests.node(self.name))
        return self

    async def __aexit__(self, *_):
        await self.kube.request("DELETE", f"/api/v1/namespaces/{self.name}")

    async def apply(self, *objects):
        await manifests.apply(self.kube, objects)

    async def add(self, api_version, kind, name, **fields):
        await self.apply(manifests.manifest(api_version, kind, name, self.name, **fields))

    def workload(self, name="web", *, cpu="1", rate=30, replicas=1, resources=None, pod=None, load=None, **sla_spec):
        return Workload(
            name=name,
            namespace=self.name,
            replicas=replicas,
            resources=guaranteed(cpu) if resources is None else resources,
            pod_spec={"nodeName": self.name, **(pod or {})},
            load={"requests-per-second": str(rate), "metrics-window": "1s", **(load or {})},
            sla_spec=sla_spec,
        )

    async def deploy(self, name="web", **options):
        workload = self.workload(name, **options)
        await self.apply(*workload.manifests())
        await eventually(partial(self.pods, name), lambda pods: sum(pod.running for pod in pods) == workload.replicas)
        return workload

    async def set_load(self, name="web", **annotations):
        values = {PREFIX + key.replace("_", "-"): str(value) for key, value in annotations.items()}
        await self.kube.patch(SERVICE, Key(self.name, name), {"metadata": {"annotations": values}})

    async def edit(self, name="web", **spec):
        await self.kube.patch(SLA, Key(self.name, name), {"spec": spec})

    async def pods(self, name=None):
        return [pod for pod in await self.kube.list(POD, self.name) if name in (None, pod.metadata.labels.get("app"))]

    async def size(self, name="web"):
        return (await self.pods(name))[0].applied_size(CONTAINER)

    async def cpu(self, name="web"):
        return (await self.size(name)).cpu.request

    async def status(self, name="web"):
        return (await self.kube.get(SLA, Key(self.name, name))).status

    async def condition(self, type_, reason, name="web"):
        """Wait for the condition to have this reason, and return it."""
        status = await eventually(
            partial(self.status, name),
            lambda status: getattr(find_condition(status.conditions, type_), "reason", None) == reason,
        )
        return find_condition(status.conditions, type_)

    async def latency(self, name="web"):
        """The workload model's own."""
        _, text = await fetch(f"{self.sandbox.describe().traffic}/traffic")
        traffic = json.loads(text).get(f"{self.name}/{name}")
        assert traffic, f"{name} has no traffic yet"
        return traffic["responseTime"]

    async def lowers_memory_limits(self):
        """Kubernetes 1.33 does not."""
        return json.loads(await self.kube.request("GET", "/version"))["minor"] != "33"

    async def events(self, reason):
        reply = await self.kube.request("GET", f"/api/v1/namespaces/{self.name}/events")
        return [event["message"] for event in json.loads(reply)["items"] if event["reason"] == reason]

    def writes(self, subresource=None):
        """What trimtab's services asked of the API server here, from its audit log."""
        lines = self.sandbox.plane.audit_log.read_text().rpartition("\n")[0].splitlines()
        records = (json.loads(line) for line in lines if f"/namespaces/{self.name}/" in line)
        return [record for record in records if subresource in (None, record["objectRef"].get("subresource"))]

    def resizes(self):
        return self.writes("resize")

    def logged(self, service, words):
        """The lines with these words in the logs of each replica."""
        logs = sorted(Path(self.sandbox.describe().logs).glob(f"{service}*.log"))
        return [[json.loads(line) for line in log.read_text().splitlines() if words in line] for log in logs]

    async def kubectl(self, *arguments):
        plane = self.sandbox.plane
        flags = [
            f"--kubeconfig={plane.kubeconfig}",
            f"--namespace={self.name}",
            f"--cache-dir={plane.directory}/kubectl",
        ]
        return await run(plane.bin / "kubectl", *flags, *arguments)
