"""A cluster, NATS and the services, each as a supervised process on this machine."""

import ipaddress
import os
import random
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number
from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.runtime.role import Role
from trimtab.text import listed
from trimtab_console.role import ROLE as CONSOLE
from trimtab_deploy import bus_access, passwords
from trimtab_deploy.roles import ROLES
from trimtab_sandbox import binaries, manifests
from trimtab_sandbox.cluster import cluster_of, kubeconfig_in
from trimtab_sandbox.control_plane import ControlPlane
from trimtab_sandbox.directory import Description, Directory
from trimtab_sandbox.startup import answers, child_environment, until_up
from trimtab_sandbox.supervisor import Supervisor, free_port
from trimtab_simulator.role import ROLE as SIMULATOR

_LEASE_SECONDS = 6  # the first start waits one out


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    nodes: Annotated[int, Parameter(validator=Number(gte=0, lte=5000))] = 3
    """Virtual nodes, each with 4 CPUs and 16Gi."""
    replicas: Annotated[int, Parameter(validator=Number(gte=0, lte=8))] = 1
    """Processes of each service. With 0, start them yourself with `trimtab run`."""
    services: str | None = None
    """Run only these services, separated by commas. The recommender brings the collector and the aggregator."""
    period: Annotated[float, Parameter(validator=Number(gte=0.5, lte=300))] = 5
    """Seconds between two decisions on a pod."""
    pod_cidr: str | None = None
    """The range of pod addresses, by default a /16 of loopback. Pods in any other range are not scraped or probed."""
    kubernetes_version: str | None = None
    """Of the control plane, such as 1.33 or 1.33.4. By default TRIMTAB_KUBERNETES_VERSION, or else 1.34."""

    def roles(self) -> list[Role]:
        known = {role.name: role for role in ROLES}
        names = list(known) if self.services is None else listed(self.services)
        if unknown := [name for name in names if name not in known]:
            raise InputError("--services", f"there is no service {unknown[0]!r}", f"choose from {', '.join(known)}")
        if "recommender" in names:  # it can do nothing without the one, and nobody would hear of it without the other
            names = [*names, "collector", "aggregator"]
        return [role for role in ROLES if role.name in names]  # the console is told the simulator's port, so it is last

    def pod_network(self) -> ipaddress.IPv4Network:
        try:
            return ipaddress.IPv4Network(self.pod_cidr or f"127.{random.randrange(16, 250)}.0.0/16")
        except ValueError as error:
            raise InputError("--pod-cidr", str(error), "write a range such as 192.0.2.0/24") from error


class Sandbox:
    def __init__(self, path: Path, options: Options, progress: binaries.Progress = lambda _: None) -> None:
        self.directory, self._options, self._progress = Directory(path), options, progress
        self._secrets = self.directory.path / "pki"
        self._network, self._nats_port = options.pod_network(), free_port()
        self.roles = options.roles()
        self._health: dict[str, str] = {}
        self._ports: dict[str, dict[str, str]] = {}
        self._stack = AsyncExitStack()
        self._ready = False

    async def __aenter__(self) -> "Sandbox":
        async with self._stack as stack:
            stack.enter_context(self.directory.claimed(os.getpid()))
            programs = await binaries.kubernetes(self._progress, self._options.kubernetes_version)
            self.plane = ControlPlane(self.directory.path, programs)
            nats_server = await binaries.from_debian("nats-server", self._progress)
            self.supervisor = Supervisor(self.directory.path / "logs", self._on_pids_changed)
            self.cluster = await stack.enter_async_context(
                cluster_of(self.plane, self.supervisor, self._network, self._options.period)
            )
            self.kube = self.cluster.kube
            stack.push_async_callback(self._stop_services)

            self._progress("Starting etcd, the API server and NATS")
            self._start_nats(nats_server)
            await self.cluster.start(self._options.nodes)
            await self.cluster.admit_services(self._secrets)
            await manifests.apply(self.kube, [manifests.bus_address(self.describe().nats)])
            self._progress("Starting the controllers and trimtab's services")
            self.start_services()
            await self.cluster.start_controllers()
            await self.until_ready()
            self._ready = True
            self._on_pids_changed()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def describe(self) -> Description:
        return replace(
            self.cluster.describe(),
            nats=f"nats://127.0.0.1:{self._nats_port}",
            nats_store=str(self.directory.path / "nats"),
            health=self._health,
            ports=self._ports,
            simulator=self._api_url("simulator"),
            allocator=self._api_url("gameserver"),
            console=self._api_url("console"),
            pids={"sandbox": os.getpid(), **self.supervisor.pids},
        )

    def start_services(self) -> None:
        for role in self.roles:
            for replica in range(1, self._options.replicas + 1):
                self._start_service(role, role.name if replica == 1 else f"{role.name}-{replica}")

    async def until_ready(self) -> None:
        for name, url in self._health.items():
            await until_up(self.supervisor, name, partial(answers, f"{url}/readyz"))

    def _api_url(self, service: str) -> str:
        address = self._ports.get(service, {}).get("api")
        return f"http://{address}" if address else ""

    def _start_nats(self, program: Path) -> None:
        """Each service is held to its own subjects, as in production. A client with no name may do anything."""
        known = passwords.in_folder(self._secrets)
        guest = {"user": "guest", "password": known[bus_access.CLI_USER]}
        config = self._secrets / "nats.conf"
        config.write_text(bus_access.server_config([*bus_access.users(known), guest]) + "no_auth_user: guest\n")
        address = ["-a", "127.0.0.1", "-p", str(self._nats_port)]
        self.supervisor.start("nats", [program, "-c", config, "-js", "-sd", self.describe().nats_store, *address])

    def _start_service(self, role: Role, name: str) -> None:
        listen = f"127.0.0.1:{free_port()}"
        self._health[name] = f"http://{listen}"
        ports = self._ports[name] = {port.name: f"127.0.0.1:{free_port()}" for port in role.ports}
        settings = {
            **{f"TRIMTAB_{port.upper()}_LISTEN": address for port, address in ports.items()},
            "TRIMTAB_KUBECONFIG": str(kubeconfig_in(self._secrets, role)),
            "TRIMTAB_NATS_URL": self.describe().nats,
            "TRIMTAB_NATS_USER": role.name,
            "TRIMTAB_NATS_PASSWORD_FILE": str(self._secrets / role.name),
            "TRIMTAB_LISTEN": listen,
            "TRIMTAB_PERIOD": str(self._options.period),
        }
        if role is CONSOLE:
            settings["TRIMTAB_WORKBENCH_URL"] = self._api_url(SIMULATOR.name)
        if role is SIMULATOR and name != role.name:
            settings["TRIMTAB_API_LISTEN"] = "off"  # the workbench belongs to one replica
            ports.clear()
        if not self._network.is_loopback:
            config = self.directory.path / "metrics.yaml"
            config.write_text("defaultSource: customMetrics\n")
            settings |= {"TRIMTAB_METRICS_CONFIG": str(config), "TRIMTAB_PROBES": "off"}
        environment = {"TRIMTAB_LEASE_SECONDS": str(_LEASE_SECONDS)} | child_environment() | settings
        self.supervisor.start(name, [sys.executable, "-m", "trimtab_cli", "run", role.name], environment)

    def _on_pids_changed(self) -> None:
        if self._ready:
            with suppress(OSError):  # the folder was deleted under us
                self.directory.write(self.describe())

    async def _stop_services(self) -> None:
        self._ready = False
        await self.supervisor.stop(*self._health)
