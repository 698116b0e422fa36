"""A one-node cluster with the chart installed, and the CPU-bound service that the tests run on it."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from tests.docs import example
from tests.e2e.cluster import one_node_cluster
from tests.programs import TRIMTAB, run
from trimtab_deploy.roles import ROLES
from trimtab_sandbox import binaries, manifests
from trimtab_sandbox.workload import CONTAINER, guaranteed

IMAGE = "trimtab:dev"


@asynccontextmanager
async def with_chart(values, images=(IMAGE,), cpus=None):
    """One replica of each service. They request next to no CPU, so that two cores are enough.

    `images` and `cpus` are those of `one_node_cluster`.
    """
    nats_image = (await run("deploy/image/bases.sh", "nats")).strip()
    with one_node_cluster([*images, nats_image], cpus=cpus) as cluster:
        environment = os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}
        await run(*TRIMTAB, "doctor", env=environment)
        usual = {"nats.image": nats_image} | {f"{role.name}.replicas": 1 for role in ROLES}
        usual |= {f"{name}.resources.requests.cpu": "20m" for name in ("nats", *(role.name for role in ROLES))}
        flags = [f"--set={key}={value}" for key, value in (usual | values).items()]
        install = ["install", "trimtab", "deploy/chart", "--namespace=trimtab", "--create-namespace", "--wait"]
        await run(await binaries.helm(print), *install, *flags, env=environment)
        yield cluster


def running(program, *arguments, **fields):
    """A container that runs one of the programs in `app/`."""
    command = ["python", "-c", Path(f"tests/e2e/app/{program}.py").read_text(), *map(str, arguments)]
    return {"name": CONTAINER, "image": IMAGE, "command": command, **fields}


def hashing(cost_ms, cpu):
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 30}
    return running("server", cost_ms, resources=guaranteed(cpu), readinessProbe=probe)


def metrics_server(cpu="20m"):
    """What the real HPA needs to read usage."""
    mount = {"volumeMounts": [{"name": "pki", "mountPath": "/pki", "readOnly": True}]}
    spec = {
        "hostNetwork": True,
        "containers": [
            running("metrics", resources={"requests": {"cpu": cpu}}, securityContext={"runAsUser": 0}, **mount)
        ],
        "volumes": [{"name": "pki", "hostPath": {"path": "/etc/kubernetes/pki"}}],
    }
    service, resource_api, *_ = manifests.metrics_apis(4443)
    return manifests.manifest("v1", "Pod", "metrics", "default", spec=spec), service, resource_api


def proxy():
    (container,) = yaml.safe_load(example("docs/proxy.md", "yaml"))
    return container


def exposed(workload, port, node_port):
    service = workload.service()
    service["spec"] |= {"type": "NodePort", "ports": [{"port": port, "nodePort": node_port}]}
    return service
