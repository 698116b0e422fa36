"""Reads a running workload, its metrics and its other autoscalers. It changes nothing."""

import asyncio
import math
from contextlib import suppress
from typing import Any

import msgspec

from trimtab.api import duration
from trimtab.api.kinds import HPA, NODE, POD, SERVICE, SLA, Kind
from trimtab.api.meta import Key, Model
from trimtab.api.owners import container_size, presumed_scale_target_of
from trimtab.api.pod import Pod
from trimtab.api.rivalry import targets_above
from trimtab.api.schema import Json
from trimtab.api.size import amount_of
from trimtab.api.storage import Named
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import Kube, ignoring
from trimtab.matching.ownership import selected
from trimtab.messages.samples import Sample
from trimtab.metrics import kubernetes, measurements
from trimtab.metrics.config import MetricsConfig
from trimtab.metrics.endpoints import SCRAPE
from trimtab.metrics.sidecar_format import PATH, PORT, SidecarReply
from trimtab.metrics.source import Scope, SourceError
from trimtab.metrics.sources import CUSTOM_METRICS, SIDECAR
from trimtab.runtime import clock
from trimtab_cli.existence import absence
from trimtab_cli.output import progress
from trimtab_cli.owners import read_owners
from trimtab_cli.suggest.pages import PodPages, find_pages
from trimtab_cli.suggest.readings import Reading
from trimtab_cli.suggest.rivals import read_rivals, readable
from trimtab_cli.suggest.selection import main_container, main_service
from trimtab_cli.suggest.sla import Findings
from trimtab_cli.usage import prometheus_at, read_usage

_MOST_SCRAPED = 5  # pods
_FEWEST_READINGS = 4  # enough for a majority, and for a trend
_MOST_BETWEEN_READINGS = 30  # seconds, which is a measuring sidecar's window


class _Launch(Model, frozen=True):
    """How a container is started. The values of its variables are not read."""

    name: str
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[Named, ...] = ()

    @property
    def words(self) -> list[str]:
        return [self.image, *self.command, *self.args, *(variable.name for variable in self.env)]

    @property
    def is_measuring_sidecar(self) -> bool:
        return {"run", "proxy"} <= set(self.words) or {"ADDRESS", "WINDOW_SIZE"} <= set(self.words)


async def whole_hpa(kube: Kube, key: Key) -> Json:
    with ignoring(404):
        whole: Json = msgspec.json.decode(await kube.request("GET", HPA.path(*key)))
        return whole
    raise await absence(kube, HPA, key)


async def examine(
    kube: Kube, kind: Kind[Any], key: Key, container: str | None, config: MetricsConfig, seconds: float
) -> Findings:
    """Watches the metrics for this many seconds. What is wrong with the input is raised before that."""
    if (workload := await kube.get(kind, key)) is None:
        raise await absence(kube, kind, key)
    selector = workload.spec.selector
    neighbours = [pod for pod in await kube.list(POD, key.namespace) if pod.running]
    matching = [pod for pod in neighbours if selector.matches(pod.metadata.labels)]
    owners, named = await read_owners(kube, matching), (kind.name, key.name)
    pods = [pod for pod in matching if named in (presumed_scale_target_of(pod), *targets_above(pod, {}, owners, {}))]
    if not pods:
        raise InputError(f"{kind.name} {key}", "it has no running pod to measure", "start one")
    spec = msgspec.json.decode(await kube.request("GET", POD.path(*pods[0].key)))["spec"]
    launches = msgspec.convert(spec["containers"] + spec.get("initContainers", []), list[_Launch])
    measuring = [launch.name for launch in launches if launch.is_measuring_sidecar]
    container = container or main_container(pods[0], measuring)
    if (running := pods[0].container(container)) is None:
        names = ", ".join(each.name for each in pods[0].all_containers)
        raise InputError("--container", f"{key} has no container named {container[:63]!r}", f"use one of {names}")
    services = await kube.list(SERVICE, key.namespace)
    main_service(key, pods[0], services)

    scope = Scope(key.namespace, container, tuple(sorted(pod.key.name for pod in pods)), target=1)
    pages = await find_pages(kube, pods[:_MOST_SCRAPED])
    source, readings = await _watch(kube, config, scope, pages, pods if measuring else [], seconds)

    fronts = [each for each in services if each.selects(pods[0].metadata.labels)]
    agreements = [
        f"The {SLA.name} {sla.key.name} already covers this container, and the older one wins."
        for sla in await readable(kube, SLA, key.namespace)
        if sla.spec.service.container == container and selected(sla, fronts)
    ]
    rivals = await read_rivals(kube, pods[0], container, owners)
    # The bounds of an HPA on an operator's resource are not taken: the operator would undo a count that is set here.
    hpas = [each.autoscaler for each in rivals if each.kind is HPA and each.target == named]
    bounds = (await whole_hpa(kube, hpas[0].key))["spec"] if hpas else None
    written = container_size(workload.spec.template, container)
    return Findings(
        key=key,
        pods=pods,
        container=container,
        template=written if written and written.cpu.request else running.resources.size,
        services=services,
        words=next(launch.words for launch in launches if launch.name == container),
        source=source,
        export=pages.export if pages and source == SCRAPE else None,
        readings=readings,
        measuring_sidecar=measuring[0] if measuring else "",
        largest_node=max(
            (amount_of(node.status.allocatable, "cpu") for node in await readable(kube, NODE, "")), default=0
        ),
        rivals=[*agreements, *(each.note(named) for each in rivals)],
        others=[pod for pod in neighbours if presumed_scale_target_of(pod) != named and pod not in pods],
        operator=workload.metadata.controller,
        hpa_bounds=(bounds.get("minReplicas", 1), bounds["maxReplicas"]) if bounds else None,
    )


async def _watch(
    kube: Kube, config: MetricsConfig, scope: Scope, pages: PodPages | None, with_sidecars: list[Pod], seconds: float
) -> tuple[str, list[Reading]]:
    """The first source that has samples, and evenly spaced readings of it."""
    count = max(_FEWEST_READINGS, math.ceil(seconds / _MOST_BETWEEN_READINGS) + 1) if seconds else 1
    samples, usages = [], []
    if pages:
        await pages.start()
    for number in range(1, count + 1):
        if number > 1:
            await asyncio.sleep(seconds / (count - 1))
        if seconds:
            progress(f"Watching its metrics for {duration.spell(seconds)}: reading {number} of {count}")
        samples.append(await _samples(kube, config, scope, pages, with_sidecars))
        usages.append(await read_usage(kube, config, scope.namespace, scope.container, scope.pods))
    source = next((name for name in samples[0] if any(each[name] for each in samples)), "")
    return source, [Reading(each.get(source, {}), usage) for each, usage in zip(samples, usages, strict=True)]


async def _samples(
    kube: Kube, config: MetricsConfig, scope: Scope, pages: PodPages | None, with_sidecars: list[Pod]
) -> dict[str, dict[str, Sample]]:
    """By source, in order of preference: the pods' page or sidecar, Prometheus, the custom metrics API."""
    sources = {SCRAPE: await pages.samples() if pages else {}, SIDECAR: await _from_sidecars(kube, with_sidecars)}
    if config.prometheus:
        async with prometheus_at(config.prometheus) as prometheus:
            for name, queries in reversed(config.queries.items()):
                answer, _ = await measurements.measure(prometheus, scope, queries, None)
                sources[name] = answer.found
    sources[CUSTOM_METRICS] = {}
    with suppress(SourceError):
        found = (await kubernetes.custom_samples(kube, scope.namespace)).found
        sources[CUSTOM_METRICS] = {pod: sample for pod, sample in found.items() if pod in scope.pods}
    return sources


async def _from_sidecars(kube: Kube, pods: list[Pod]) -> dict[str, Sample]:
    """Through the API server, since pods' addresses cannot be reached from outside the cluster."""
    samples = {}
    for pod in pods[:_MOST_SCRAPED]:
        with suppress(UnavailableError, ValueError):
            reply = await kube.request("GET", f"{POD.path(*pod.key)}:{PORT}/proxy{PATH}")
            samples[pod.key.name] = msgspec.json.decode(reply, type=SidecarReply).sample(clock.now())
    return samples
