"""Stands in for the pods and the metrics server of a large cluster, at a cost that leaves the machine to the services.

The sandbox steps every pod's queue four times a second, which 10,000 pods cannot afford. Here a pod is always in its
steady state, worked out when it is asked. The kubelet is the sandbox's own.
"""

import asyncio
import random
import socket
import ssl
import time
from collections import defaultdict
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from functools import partial
from ipaddress import IPv4Network

import msgspec
from aiohttp import web

from trimtab.api.kinds import NODE, POD
from trimtab.runtime.health import serving
from trimtab.runtime.jobs import in_background
from trimtab_sandbox import manifests
from trimtab_sandbox.nodes.informer import Informer
from trimtab_sandbox.nodes.kubelet import Kubelet
from trimtab_sandbox.nodes.metrics_api import json_response
from trimtab_sandbox.supervisor import free_port
from trimtab_sandbox.workload import CONTAINER

RATE, COST, WINDOW = 100, 0.02, 5  # of one pod: requests a second, CPU seconds for each, and seconds in a sample
PORT = free_port()
_NOISE = 0.01
_USAGE_SECONDS = 15  # metrics-server's resolution
_RESIZE_SECONDS = 0.6


class _Sidecar(asyncio.Protocol):
    def __init__(self, report):
        self._report = report

    def connection_made(self, transport):
        self._transport, (self._address, _) = transport, transport.get_extra_info("sockname")

    def data_received(self, _request):
        body = msgspec.json.encode(self._report(self._address))
        self._transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


class Pods:
    def __init__(self, kube):
        self.informer = Informer(kube, POD)
        self.rates = defaultdict(lambda: RATE)  # by the `app` label
        self._addresses = defaultdict(map(str, IPv4Network("127.16.0.0/16").hosts()).__next__)
        self._states, self._usage = {}, {}
        self.informer.on_put(self._note)

    async def start(self, pod):
        return self._addresses[pod.key]

    def memory_used(self, _pod):
        return {}

    def models(self, _pod):
        return {}

    async def usage(self, request):
        namespace, taken_at = request.match_info["namespace"], time.time() // _USAGE_SECONDS * _USAGE_SECONDS
        if self._usage.get(namespace, (0,))[0] != taken_at:
            stamp = {"timestamp": datetime.fromtimestamp(taken_at, UTC), "window": f"{_USAGE_SECONDS}s"}
            items = [stamp | self._usage_of(pod) for pod in self.informer.in_namespace[namespace] if pod.running]
            self._usage[namespace] = taken_at, msgspec.json.encode({"kind": "PodMetricsList", "items": items})
        return web.Response(body=self._usage[namespace][1], content_type="application/json")

    def _note(self, _old, pod):
        if pod and (size := pod.applied_size(CONTAINER)):
            self._states[pod.status.pod_ip] = pod.metadata.labels["app"], size.cpu.request / 1000

    def _served(self, address):
        app, cores = self._states[address]
        return min(self.rates[app] * random.gauss(1, _NOISE), 0.99 * cores / COST), cores

    def report(self, address):
        rate, cores = self._served(address)
        busy = rate * COST / cores
        seconds = COST / min(cores, 1) + COST / cores * busy / (1 - busy)
        counts = {"request_count": rate * WINDOW, "throughput": rate, "error_count": 0, "in_flight": rate * seconds}
        return {"response_time": 1000 * seconds, **counts}

    def _usage_of(self, pod):
        nanocores, kibibytes = round(self._served(pod.status.pod_ip)[0] * COST * 1e9), random.randrange(30_000, 34_000)
        used = {"cpu": f"{nanocores}n", "memory": f"{kibibytes}Ki"}
        metadata = {"name": pod.key.name, "namespace": pod.key.namespace, "labels": pod.metadata.labels}
        return {"metadata": metadata, "containers": [{"name": CONTAINER, "usage": used}]}


def _on_loopback():
    """One listener for every address of the loopback device, and of no other."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("", PORT))
    return listener


@asynccontextmanager
async def standing_in(sandbox):
    """Takes the place of the sandbox's nodes. Nothing schedules or replaces a pod from then on."""
    await sandbox.supervisor.stop("nodes", "kube-scheduler", "kube-controller-manager")
    pods, nodes, port = Pods(sandbox.kube), Informer(sandbox.kube, NODE), free_port()
    Kubelet(sandbox.kube, nodes, pods.informer, pods, _RESIZE_SECONDS, port)

    async def discovery(request):
        return json_response({"kind": "APIResourceList", "groupVersion": request.match_info["api"], "resources": []})

    app, tls = web.Application(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    app.router.add_get("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods", pods.usage)
    app.router.add_get("/apis/{api:[^/]+/[^/]+}", discovery)
    tls.load_cert_chain(sandbox.plane.certificate, sandbox.plane.key)
    async with serving(app, "127.0.0.1", port, tls), in_background(nodes.run()), in_background(pods.informer.run()):
        await manifests.apply(sandbox.kube, manifests.metrics_apis(port))
        server = await asyncio.get_running_loop().create_server(
            partial(_Sidecar, pods.report), sock=_on_loopback(), backlog=4096
        )
        with closing(server):
            yield pods
