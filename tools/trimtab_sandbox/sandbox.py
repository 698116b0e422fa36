"""Starts the control plane, NATS, the virtual nodes and the services, each as a supervised process."""

import asyncio
import ipaddress
import os
import random
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import aiohttp
import msgspec
from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.api.crd import DEFINITIONS
from trimtab.api.kinds import NODE, POD_METRICS
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import Kube, KubeSettings, ignoring
from trimtab.runtime.role import Role
from trimtab_sandbox import binaries, manifests
from trimtab_sandbox.control_plane import ControlPlane
from trimtab_sandbox.directory import Description, Directory
from trimtab_sandbox.roles import ROLES
from trimtab_sandbox.supervisor import Supervisor, free_port

_STARTUP_SECONDS = 120
_LEASE_SECONDS = 6  # the first start waits one out
_DEATHS_AT_STARTUP = 3


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    nodes: Annotated[int, Parameter(validator=Number(gte=0, lte=5000))] = 3
    """Virtual nodes, each with 4 CPUs and 16Gi."""
    replicas: Annotated[int, Parameter(validator=Number(gte=0, lte=8))] = 1
    """Processes of each service. With 0, start them yourself with `trimtab run`."""
    period: Annotated[float, Parameter(validator=Number(gte=0.5, lte=300))] = 5
    """Seconds between two decisions on a pod."""
    pod_cidr: str | None = None
    """The range of pod addresses, by default a /16 of loopback. Pods in any other range are not scraped."""

    def pod_network(self) -> ipaddress.IPv4Network:
        try:
            return ipaddress.IPv4Network(self.pod_cidr or f"127.{random.randrange(16, 250)}.0.0/16")
        except ValueError as error:
            raise InputError("--pod-cidr", str(error), "write a range such as 192.0.2.0/24") from error


class Sandbox:
    def __init__(self, path: Path, options: Options, progress: binaries.Progress = lambda _: None) -> None:
        self.directory, self._options, self._progress = Directory(path), options, progress
        self._network = options.pod_network()
        self._nats_port, self._traffic_port = free_port(), free_port()
        self._health: dict[str, str] = {}
        self._stack = AsyncExitStack()
        self._ready = False

    async def __aenter__(self) -> "Sandbox":
        async with self._stack:
            self._stack.enter_context(self.directory.claimed(os.getpid()))
            self.plane = ControlPlane(self.directory.path, await binaries.kubernetes(self._progress))
            nats_server = await binaries.from_debian("nats-server", self._progress)
            self.supervisor = Supervisor(self.directory.path / "logs", self._on_pids_changed)
            self._stack.push_async_callback(self._stop)
            self._http = await self._stack.enter_async_context(aiohttp.ClientSession())
            store = self.describe().nats_store
            self.supervisor.start(
                "nats", [nats_server, "-js", "-sd", store, "-a", "127.0.0.1", "-p", str(self._nats_port)]
            )
            await self._start_cluster()
            await self._start_services()
            self._ready = True
            self._on_pids_changed()
            self._stack = self._stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def describe(self) -> Description:
        return Description(
            kubeconfig=str(self.plane.kubeconfig),
            bin=str(self.plane.bin),
            nats=f"nats://127.0.0.1:{self._nats_port}",
            nats_store=str(self.directory.path / "nats"),
            traffic=f"http://127.0.0.1:{self._traffic_port}",
            health=self._health,
            logs=str(self.directory.path / "logs"),
            audit_log=str(self.plane.audit_log),
            pids={"sandbox": os.getpid(), **self.supervisor.pids},
        )

    def kubeconfig_of(self, role: Role) -> Path:
        return self.directory.path / "pki" / f"{role.name}.kubeconfig"

    async def until_ready(self) -> None:
        for name, url in self._health.items():
            await self._until(name, lambda url=url: self._fetch(f"{url}/readyz"))  # type: ignore[misc]

    async def _start_cluster(self) -> None:
        self._progress("Starting etcd and the API server")
        self.plane.prepare()
        self.supervisor.start("etcd", self.plane.etcd(), _environment())
        self.supervisor.start("kube-apiserver", self.plane.api_server(), _environment())
        self.kube = await self._stack.enter_async_context(
            Kube(KubeSettings(kubeconfig=str(self.plane.kubeconfig)), "sandbox")
        )
        await self._until("kube-apiserver", lambda: self.kube.request("GET", "/readyz"))

        metrics_port = free_port()
        nodes = [sys.executable, "-m", "trimtab_sandbox.nodes", f"--kubeconfig={self.plane.kubeconfig}"]
        nodes += [f"--pod-cidr={self._network}", f"--port={self._traffic_port}", f"--tls-port={metrics_port}"]
        nodes += [
            f"--certificate={self.plane.certificate}",
            f"--key={self.plane.key}",
            f"--period={self._options.period}",
        ]
        self.supervisor.start("nodes", nodes, _environment())
        await manifests.apply(self.kube, [definition.manifest() for definition in DEFINITIONS])
        await manifests.apply(self.kube, [manifests.manifest("v1", "Namespace", manifests.NAMESPACE)])
        for number in range(1, self._options.nodes + 1):
            with ignoring(409):  # a folder that was used before keeps its objects
                await self.kube.create(NODE, "", manifests.node(f"node-{number}"))
        for role in ROLES:
            await manifests.apply(self.kube, manifests.account(role))
            self.plane.write_kubeconfig(self.kubeconfig_of(role), await self._token(role))
        await self._until("nodes", lambda: self._fetch(f"{self.describe().traffic}/traffic"))
        await manifests.apply(self.kube, manifests.metrics_apis(metrics_port))

    async def _start_services(self) -> None:
        self._progress("Starting the controllers and trimtab's services")
        for role in ROLES:
            for replica in range(1, self._options.replicas + 1):
                self._start_service(role, role.name if replica == 1 else f"{role.name}-{replica}")
        # The controller manager reads the list of APIs as it starts, so ours have to be there.
        await self._until("nodes", lambda: self.kube.request("GET", POD_METRICS.path("default")))
        controller_manager = self.plane.controller_manager(endpoints=not self._network.is_loopback)
        self.supervisor.start("kube-controller-manager", controller_manager, _environment())
        self.supervisor.start("kube-scheduler", self.plane.scheduler(), _environment())
        default_account = "/api/v1/namespaces/default/serviceaccounts/default"
        await self._until("kube-controller-manager", lambda: self.kube.request("GET", default_account))
        await self.until_ready()

    def _start_service(self, role: Role, name: str) -> None:
        listen = f"127.0.0.1:{free_port()}"
        self._health[name] = f"http://{listen}"
        settings = {
            "TRIMTAB_KUBECONFIG": str(self.kubeconfig_of(role)),
            "TRIMTAB_NATS_URL": self.describe().nats,
            "TRIMTAB_LISTEN": listen,
            "TRIMTAB_PERIOD": str(self._options.period),
        }
        if not self._network.is_loopback:
            config = self.directory.path / "metrics.yaml"
            config.write_text("defaultSource: customMetrics\n")
            settings["TRIMTAB_METRICS_CONFIG"] = str(config)
        environment = {"TRIMTAB_LEASE_SECONDS": str(_LEASE_SECONDS)} | _environment() | settings
        self.supervisor.start(name, [sys.executable, "-m", "trimtab_cli", "run", role.name], environment)

    async def _token(self, role: Role) -> str:
        path = f"/api/v1/namespaces/{manifests.NAMESPACE}/serviceaccounts/{role.account}/token"
        reply = await self.kube.request("POST", path, {"spec": {"expirationSeconds": 365 * 86400}})
        return str(msgspec.json.decode(reply)["status"]["token"])

    async def _fetch(self, url: str) -> None:
        try:
            async with self._http.get(url, timeout=aiohttp.ClientTimeout(total=5)) as response:
                if not response.ok:
                    raise UnavailableError((await response.text()).strip())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnavailableError(str(error)) from error

    async def _until(self, name: str, probe: Callable[[], Awaitable[object]]) -> None:
        deadline, deaths = time.monotonic() + _STARTUP_SECONDS, dict(self.supervisor.deaths)
        while True:
            try:
                await probe()
                return
            except UnavailableError as error:
                if time.monotonic() > deadline:
                    raise UnavailableError(
                        f"{name} is not ready: {error}; see {self.supervisor.log_of(name)}"
                    ) from error
            for process, count in self.supervisor.deaths.items():
                if count - deaths.get(process, 0) >= _DEATHS_AT_STARTUP:
                    *_, last_words = ["", *self.supervisor.log_of(process).read_text(errors="replace").splitlines()]
                    raise UnavailableError(f"{process} does not stay up: {last_words}")
            await asyncio.sleep(0.2)

    def _on_pids_changed(self) -> None:
        if self._ready:
            with suppress(OSError):  # the folder was deleted under us
                self.directory.write(self.describe())

    async def _stop(self) -> None:
        """Clients first, so that no server waits for its connections."""
        self._ready = False
        await self.supervisor.stop(*self._health, "nodes", "kube-scheduler", "kube-controller-manager")
        await self.supervisor.stop("kube-apiserver", "nats")
        await self.supervisor.stop_all()


def _environment() -> dict[str, str]:
    """Ours, so that TRIMTAB_ and OTEL_ settings reach the services, less what would point them elsewhere."""
    elsewhere = ("TRIMTAB_NATS_", "KUBERNETES_", "KUBECONFIG", "ETCD_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(elsewhere)}
    return environment | dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,127.0.0.0/8,localhost")
