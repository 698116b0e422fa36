"""A sandbox's cluster with every service on it, wired so that faults can be put in between."""

import json
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp

from chaos.nats_servers import NatsServers
from chaos.proxy import Proxy
from chaos.replica import Replica
from chaos.sidecars import Sidecars
from chaos.work import NAMESPACE, NODES
from trimtab.runtime.health import serving
from trimtab.runtime.jobs import in_background
from trimtab.runtime.role import Role
from trimtab_deploy.roles import ROLES
from trimtab_sandbox import binaries, manifests
from trimtab_sandbox.cluster import Cluster, cluster_of, kubeconfig_in
from trimtab_sandbox.control_plane import ControlPlane
from trimtab_sandbox.sandbox import Options
from trimtab_sandbox.startup import answers, child_environment, until_up
from trimtab_sandbox.supervisor import Supervisor, free_port

FAST_LOOP = ("watcher", "collector", "recommender", "contention", "resizer")
CONTROLLERS = (*FAST_LOOP, "aggregator", "horizontal", "gameserver")  # two replicas each

# Everyone's writes, each with its result, so that the log alone tells the cluster's state at every moment.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "resources": [{"group": "", "resources": ["events"]}, {"group": "events.k8s.io"}]},
        {"level": "RequestResponse", "verbs": ["create", "update", "patch", "delete"], "namespaces": [NAMESPACE]},
        {"level": "RequestResponse", "verbs": ["patch"], "resources": [{"group": "", "resources": ["nodes"]}]},
    ],
}


@dataclass(frozen=True, kw_only=True)
class Setup:
    period: float = 1
    lease_seconds: float = 3
    nats_servers: int = 3
    import_path: str = ""  # where the services' code is looked for first


@dataclass
class Rig:
    setup: Setup
    cluster: Cluster
    nats: NatsServers
    proxy: Proxy
    sidecars: Sidecars
    replicas: dict[str, Replica]

    @property
    def allocators(self) -> list[str]:
        return [replica.ports["api"] for replica in self.replicas_of("gameserver")]

    def replicas_of(self, service: str) -> list[Replica]:
        return [replica for replica in self.replicas.values() if replica.service == service]

    async def until_ready(self) -> None:
        for name, replica in self.replicas.items():
            await until_up(self.cluster.supervisor, name, partial(answers, f"http://{replica.health}/readyz"))

    async def restart_api_server(self) -> None:
        """With SIGTERM, since a killed one would lose the audit records of its last writes."""
        await self.cluster.supervisor.stop("kube-apiserver")
        self.cluster.supervisor.start("kube-apiserver", self.cluster.plane.api_server(), child_environment())


@asynccontextmanager
async def rig_in(folder: Path, setup: Setup) -> AsyncIterator[Rig]:
    plane, secrets = ControlPlane(folder, await binaries.kubernetes(print)), folder / "pki"
    supervisor = Supervisor(folder / "logs")
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(cluster_of(plane, supervisor, Options().pod_network(), setup.period))
        (secrets / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))
        program = await binaries.from_debian("nats-server", print)
        nats = NatsServers(program, supervisor, folder / "nats", secrets, setup.nats_servers)
        nats.start(*nats.names)
        await cluster.start(nodes=0)
        await cluster.admit_services(secrets)
        await manifests.apply(cluster.kube, [manifests.manifest("v1", "Namespace", NAMESPACE), *NODES])

        connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=plane.certificate))
        session = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
        proxy, sidecars = Proxy(session, cluster.kube.host), Sidecars(cluster.kube, session)
        port = await stack.enter_async_context(serving(proxy.app(), "127.0.0.1", free_port(), grace=0.1))
        await stack.enter_async_context(in_background(sidecars.run()))

        rig = Rig(setup, cluster, nats, proxy, sidecars, {})
        stack.push_async_callback(lambda: supervisor.stop(*rig.replicas))
        for role in ROLES:
            for number in (1, 2) if role.name in CONTROLLERS else (1,):
                _start(rig, role, f"{role.name}-{number}", secrets, port)
        await cluster.start_controllers()
        await rig.until_ready()
        yield rig


def _start(rig: Rig, role: Role, name: str, secrets: Path, proxy_port: int) -> None:
    kubeconfig = json.loads(kubeconfig_in(secrets, role).read_text())
    kubeconfig["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{proxy_port}/{name}"}
    (secrets / f"{name}.kubeconfig").write_text(json.dumps(kubeconfig))
    replica = rig.replicas[name] = Replica(name, role.name, rig.cluster.supervisor, secrets / f"{name}.shared")
    replica.ports = {port.name: f"127.0.0.1:{free_port()}" for port in role.ports}
    settings = {
        **{f"{port}_listen": address for port, address in replica.ports.items()},
        "listen": replica.health,
        "kubeconfig": secrets / f"{name}.kubeconfig",
        "nats_url": rig.nats.url,
        "nats_user": role.name,
        "nats_password_file": secrets / role.name,
        "stream_replicas": rig.setup.nats_servers,
        "period": rig.setup.period,
        "lease_seconds": rig.setup.lease_seconds,
    }
    environment = {f"TRIMTAB_{key.upper()}": str(value) for key, value in settings.items()}
    if rig.setup.import_path:
        environment["PYTHONPATH"] = rig.setup.import_path
    replica.start(child_environment() | environment)
