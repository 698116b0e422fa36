"""Reads what containers use, for the commands that work with no service running."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

import aiohttp

from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube
from trimtab.messages.samples import Usage
from trimtab.metrics import kubernetes, measurements
from trimtab.metrics.config import MetricsConfig, PrometheusConfig
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.source import Scope, SourceError

_PATIENCE = 30  # seconds


@asynccontextmanager
async def prometheus_at(server: PrometheusConfig) -> AsyncIterator[Prometheus]:
    """The user has named it, so a query that fails raises UnavailableError."""
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_PATIENCE)) as session:
        try:
            yield Prometheus(server, session)
        except SourceError as error:
            raise UnavailableError(str(error)) from error


async def read_usage(
    kube: Kube, config: MetricsConfig, namespace: str, container: str, pods: Collection[str]
) -> dict[str, Usage]:
    """By pod, from Prometheus if there is one, or else from metrics.k8s.io. Empty if neither has them."""
    if server := config.prometheus:
        scope = Scope(namespace, container, tuple(sorted(pods)), target=1)
        async with prometheus_at(server) as prometheus:
            _, usage = await measurements.measure(prometheus, scope, None, server.usage_window)
        if usage.found:
            return usage.found
    with suppress(SourceError):
        found = (await kubernetes.resource_usage(kube, namespace, container)).found
        return {pod: usage for pod, usage in found.items() if pod in pods}
    return {}
