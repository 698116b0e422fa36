"""The process that plays every node. The sandbox starts it."""

import ssl
from ipaddress import IPv4Network
from pathlib import Path

import cyclopts
from aiohttp import web

from trimtab.api.kinds import NODE, SERVICE, SLA
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab.runtime.budget import WriteBudget
from trimtab.runtime.events import Recorder
from trimtab.runtime.health import serving
from trimtab.runtime.jobs import until_first
from trimtab.runtime.problems import Problems
from trimtab.runtime.shutdown import stop_requests
from trimtab.runtime.telemetry import configure_logs
from trimtab_sandbox.nodes.applications import Applications
from trimtab_sandbox.nodes.exec_api import exec_route
from trimtab_sandbox.nodes.informer import Informer
from trimtab_sandbox.nodes.kubelet import Kubelet
from trimtab_sandbox.nodes.machines import Machines
from trimtab_sandbox.nodes.metrics_api import MetricsApi, json_response
from trimtab_sandbox.nodes.pod_events import PodEvents
from trimtab_sandbox.nodes.probed_pod import PROBED_POD
from trimtab_sandbox.nodes.service_metrics import ServiceMetrics
from trimtab_sandbox.nodes.traffic import Traffic


async def main(
    *, kubeconfig: str, pod_cidr: str, port: int, tls_port: int, certificate: Path, key: Path, period: float
) -> None:
    configure_logs("nodes", "info")
    async with Kube(KubeSettings(kubeconfig=kubeconfig), "virtual-kubelet") as kube:
        nodes, pods, services, slas = (
            Informer(kube, NODE),
            Informer(kube, PROBED_POD),
            Informer(kube, SERVICE),
            Informer(kube, SLA),
        )
        # At the default period of 5 s, these are a real kubelet's 0.6 s and 10 s, and metrics-server's 15 s.
        resize_delay, first_back_off, usage_interval = period * 0.12, period * 2, period * 3
        apps, pod_events = Applications(pods, IPv4Network(pod_cidr), first_back_off), PodEvents(kube, pods)
        kubelet = Kubelet(kube, nodes, pods, apps, resize_delay, tls_port)
        machines = Machines(nodes, apps, pod_events, kubelet.sync_soon)
        events = Recorder(kube, "sandbox", WriteBudget(50, lambda: 1), Problems())
        traffic = Traffic(services, slas, apps, machines, events)
        metrics = MetricsApi(nodes, apps)

        async def figures(_: web.Request) -> web.Response:
            return json_response(traffic.figures())

        plain, aggregated = web.Application(), web.Application()
        plain.add_routes([web.get("/traffic", figures), web.get("/metrics", metrics.exposition)])
        aggregated.add_routes([*metrics.routes(), *ServiceMetrics(services, apps).routes(), exec_route(pods)])
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate, key)
        async with serving(aggregated, "127.0.0.1", tls_port, tls), serving(plain, "127.0.0.1", port):
            with stop_requests() as stop:
                watches = nodes.run(), pods.run(), services.run(), slas.run()
                await until_first(stop.wait(), traffic.run(usage_interval), pod_events.run(), *watches)


cyclopts.run(main)
