"""A site whose pods have probes, and the ways to harm them and to see the harm."""

import json
from functools import partial

from tests.integration.site import Site, fetch
from tests.waiting import eventually, throughout
from trimtab.api.kinds import DEPLOYMENT, EVENT, POD, SLA
from trimtab.api.meta import Key, find_condition
from trimtab.api.size import amount_of
from trimtab_sandbox.workload import CONTAINER

# Twenty scenes that each looked ten times a second would take the CPU from what they watch.
soon = partial(eventually, within=150, every=0.5)
for_seconds = partial(throughout, every=0.5)


def scene(script):
    """Makes a test of a function of a Scene, which plays beside the others."""

    async def test(scenes):
        await scenes[script]

    test.script = script
    return test


def without_prometheus(script):
    """The scene's usage comes from metrics.k8s.io, which does not show throttling."""
    script.namespace_prefix = "plain"
    return script


def backing_off(status):
    return status.state.waiting and status.state.waiting.reason == "CrashLoopBackOff"


def probes(startup_seconds=20):
    """Kubernetes' default probes, five times as frequent, as the sandbox's period is."""
    probe = {"httpGet": {"path": "/healthz", "port": 8000}, "periodSeconds": 2}
    startup = probe | {"failureThreshold": startup_seconds // 2}
    return {"startupProbe": startup, "livenessProbe": probe, "readinessProbe": probe}


class Scene(Site):
    def probed(self, *, startup_seconds=20, **options):
        workload = self.workload(**options)
        container = {"name": CONTAINER, "image": "example/web", "resources": workload.resources}
        workload.pod_spec["containers"] = [container | probes(startup_seconds)]
        return workload

    async def start_unmanaged(self, workload):
        """The Service comes first, so that the nodes know the software when its pods start."""
        await self.apply(workload.service())
        await soon(self.traffic)
        await self.apply(workload.deployment())
        await soon(self.pods, lambda pods: sum(pod.running for pod in pods) == workload.replicas)

    async def start(self, workload):
        """The SLA meets pods that are up."""
        await self.start_unmanaged(workload)
        await self.until_ready()
        await self.apply(workload.sla())
        await soon(self.status, lambda status: status.pods)

    async def until_ready(self):
        await soon(self.pods, lambda pods: pods and all(pod.ready_since for pod in pods))

    async def pod(self):
        return (await self.pods())[0]

    async def container(self):
        status = (await self.pod()).container_status(CONTAINER)
        assert status, "it has not been started yet"
        return status

    async def restarts(self):
        return sum(status.restart_count for pod in await self.pods() for status in pod.status.container_statuses)

    async def replicas(self):
        return (await self.kube.get(DEPLOYMENT, Key(self.name, "web"))).spec.replicas

    async def shown_cpu(self):
        """The request in the status, whether or not the container runs."""
        return (await self.container()).resources.size.cpu.request

    def cpu_asked(self, field="requests"):
        """Every CPU request or limit that trimtab has sent, so that none is missed between two looks."""
        patches = (record["requestObject"]["spec"]["containers"][0]["resources"] for record in self.resizes())
        return [amount_of(patch[field], "cpu") for patch in patches if "cpu" in patch.get(field, {})]

    async def resize(self, resources):
        body = {"spec": {"containers": [{"name": CONTAINER, "resources": resources}]}}
        await self.kube.patch(POD, (await self.pod()).key, body, "resize")

    async def sla_condition(self, type_):
        return find_condition((await self.status()).conditions, type_)

    async def sla_events(self, reason):
        query = {"fieldSelector": f"involvedObject.kind={SLA.name},reason={reason}"}
        return json.loads(await self.kube.request("GET", EVENT.path(self.name), query=query))["items"]

    async def traffic(self):
        """The model's own figures."""
        _, text = await fetch(f"{self.sandbox.describe().traffic}/traffic")
        return json.loads(text)[f"{self.name}/web"]

    async def series(self):
        """The values of cAdvisor's series for this scene's only pod, by name."""
        _, text = await fetch(f"{self.sandbox.describe().traffic}/metrics")
        ours = (line for line in text.splitlines() if line.startswith("container_") and f'"{self.name}"' in line)
        return {line.partition("{")[0]: float(line.split()[-1]) for line in ours}
