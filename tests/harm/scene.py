"""A site whose pods have probes, and the ways to harm them and to see the harm."""

import json
from functools import partial

from tests.integration.site import Site, fetch
from tests.waiting import eventually
from trimtab.api.kinds import POD
from trimtab.api.meta import find_condition
from trimtab_sandbox.workload import CONTAINER

# Twenty scenes that each looked ten times a second would take the CPU from what they watch.
soon = partial(eventually, within=150, every=0.5)


def scene(script):
    """Makes a test of a function of a Scene, which plays beside the others."""

    async def test(scenes):
        await scenes[script]

    test.script = script
    return test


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

    async def until_ready(self):
        await soon(self.pods, lambda pods: pods and all(pod.ready_since for pod in pods))

    async def pod(self):
        return (await self.pods())[0]

    async def container(self):
        status = (await self.pod()).container_status(CONTAINER)
        assert status, "it has not been started yet"
        return status

    async def resize(self, resources):
        body = {"spec": {"containers": [{"name": CONTAINER, "resources": resources}]}}
        await self.kube.patch(POD, (await self.pod()).key, body, "resize")

    async def sla_condition(self, type_):
        return find_condition((await self.status()).conditions, type_)

    async def traffic(self):
        """The model's own figures."""
        _, text = await fetch(f"{self.sandbox.describe().traffic}/traffic")
        return json.loads(text)[f"{self.name}/web"]

    async def series(self):
        """The values of cAdvisor's series for this scene's only pod, by name."""
        _, text = await fetch(f"{self.sandbox.describe().traffic}/metrics")
        ours = (line for line in text.splitlines() if line.startswith("container_") and f'"{self.name}"' in line)
        return {line.partition("{")[0]: float(line.split()[-1]) for line in ours}
