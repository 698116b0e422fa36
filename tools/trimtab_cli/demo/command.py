"""Starts a sandbox in a scratch folder, plays the script on it, and sums up."""

import asyncio
import tempfile
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number
from rich.live import Live

from trimtab.api.duration import read_duration
from trimtab.api.kinds import SERVICE
from trimtab.api.meta import Key
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube, ignoring
from trimtab.kube.settings import KubeSettings
from trimtab.runtime.jobs import all_of, until_first
from trimtab.runtime.shutdown import stop_requests
from trimtab_cli.demo import counts, duel, script, snapshot, view
from trimtab_cli.demo.summary import print_summary, summary_of
from trimtab_cli.output import Output, print_json, progress, stdout
from trimtab_cli.seconds import as_seconds
from trimtab_sandbox import manifests
from trimtab_sandbox.directory import Description, Directory
from trimtab_sandbox.nodes.load import PREFIX
from trimtab_sandbox.sandbox import Options, Sandbox
from trimtab_workload.trace import Trace, read_trace


async def demo(
    *,
    trace: Path | None = None,
    span: str = "12h",
    duration: Annotated[float, Parameter(converter=as_seconds, validator=Number(gte=1, lte=86400))] = 180,
    sandbox: Path | None = None,
    output: Output = "table",
) -> None:
    """Start a local cluster, and watch an SLA set its pods' size and count, beside Kubernetes' HPA.

    Args:
        trace: A CSV of timestamp,value to replay as the load of both.
        span: How much of the trace, around its peak, to squeeze into the demo.
        duration: How long to run once the cluster is up, in seconds or such as 10m.
        sandbox: The folder of a running sandbox to play on, in its namespaces `demo` and `demo-counts`.
        output: json prints only the summary on standard output.
    """
    show = _Show(duration, trace.name if trace else None, live=output == "table" and stdout.is_terminal)
    with stop_requests() as stop, tempfile.TemporaryDirectory(prefix="trimtab-demo-") as folder:
        excerpt = _excerpt(trace, span) if trace else None
        if sandbox:
            await until_first(stop.wait(), show.on(Directory(sandbox).read(), Path(folder), excerpt))
        else:
            await until_first(stop.wait(), show.in_new_sandbox(Path(folder), excerpt))
    (print_json if output == "json" else print_summary)(summary_of(show.history, show.first_resize))


def _excerpt(path: Path, span: str) -> Trace:
    seconds, trace = read_duration("--span", span), read_trace(path)
    for warning in trace.warnings:
        progress(f"warning: {warning}")
    return trace.busiest(seconds)


async def _set_stage(kube: Kube, namespace: str) -> None:
    """An empty namespace, without what an earlier demo left on this sandbox."""
    with ignoring(404):
        while True:
            with ignoring(409):
                await kube.request("DELETE", f"/api/v1/namespaces/{namespace}")
            await asyncio.sleep(1)
    await manifests.apply(kube, [manifests.manifest("v1", "Namespace", namespace)])


@dataclass
class _Show:
    seconds: float
    trace_name: str | None
    live: bool
    history: list[snapshot.Snapshot] = field(default_factory=list)
    launched: float = field(default_factory=time.monotonic)
    first_resize: float | None = None

    async def in_new_sandbox(self, folder: Path, trace: Trace | None) -> None:
        async with Sandbox(folder, Options(), progress) as sandbox:
            await self.on(sandbox.describe(), folder, trace)
            progress("Stopping the cluster")

    async def on(self, sandbox: Description, folder: Path, trace: Trace | None) -> None:
        async with Kube(KubeSettings(kubeconfig=sandbox.kubeconfig), "demo") as kube:
            await all_of(_set_stage(kube, namespace) for namespace in (script.NAMESPACE, counts.NAMESPACE))
            await duel.begin(kube, folder, self.seconds, trace)
            await manifests.apply(kube, counts.cast(script.write_load(folder, self.seconds, "shop", counts.LOAD)))
            for workload in script.cast(folder, self.seconds):
                await manifests.apply(kube, workload.manifests())
            if sandbox.console:
                progress(f"The console is at {sandbox.console}")
            progress(f"To look around: {sandbox.bin}/kubectl --kubeconfig {sandbox.kubeconfig} get trimtab -A")
            with Live(console=stdout, auto_refresh=False) if self.live else nullcontext() as screen:
                await self._play(kube, sandbox.traffic, screen)

    async def _play(self, kube: Kube, traffic_url: str, screen: Live | None) -> None:
        started, slowed, told = time.monotonic(), False, ""
        while (elapsed := time.monotonic() - started) < self.seconds:
            share = elapsed / self.seconds
            with suppress(UnavailableError):  # whatever died is being started again
                if (slow := script.SLOW_DEPENDENCY[0] <= share < script.SLOW_DEPENDENCY[1]) != slowed:
                    patch = {"metadata": {"annotations": {f"{PREFIX}wait-per-request": "600ms" if slow else None}}}
                    await kube.patch(SERVICE, Key(script.NAMESPACE, "profile"), patch)
                    slowed = slow
                self.history.append(now := await snapshot.take(kube, traffic_url, await counts.play(kube, share)))
                await duel.start_pods(kube, now.pods)
                await duel.add_node_if_needed(kube, now)
                if self.first_resize is None and summary_of([now]).resizes:
                    self.first_resize = round(time.monotonic() - self.launched, 1)
                captions = duel.caption(now, share, self.trace_name), script.caption(share)
                if screen:
                    picture = view.picture(self.history, elapsed, self.seconds, captions, stdout.width)
                    screen.update(picture, refresh=True)
                elif captions[0] != told:
                    progress(told := captions[0])
                if not screen and len(self.history) % 5 == 0:
                    progress(view.line(now, elapsed))
            await asyncio.sleep(1 - (time.monotonic() - started) % 1)
