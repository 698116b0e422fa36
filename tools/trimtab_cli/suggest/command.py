"""`trimtab suggest`."""

from pathlib import Path

from trimtab.api.duration import read_duration
from trimtab.api.kinds import DEPLOYMENT, HPA, STATEFUL_SET
from trimtab.api.manifest import to_yaml
from trimtab.api.meta import Key
from trimtab.errors import InputError
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab.metrics.config import load_config
from trimtab_cli.context import KubeFlags, NamespaceFlag, context_namespace
from trimtab_cli.naming import kind_and_name
from trimtab_cli.output import ManifestOutput, print_json, printable
from trimtab_cli.suggest.examination import examine, whole_hpa
from trimtab_cli.suggest.from_hpa import equivalent
from trimtab_cli.suggest.sla import suggestion


async def suggest(
    workload: str,
    /,
    *,
    namespace: NamespaceFlag = None,
    container: str | None = None,
    target: str | None = None,
    cluster: KubeFlags = KubeSettings(),
    prometheus_url: str | None = None,
    metrics_config: Path | None = None,
    output: ManifestOutput = "yaml",
) -> None:
    """Print an SLA in Preview mode for a running workload, or the IHPA that can take an HPA's place.

    Args:
        workload: Such as deployment/web, sts/db or hpa/web.
        container: The one to resize. Otherwise the largest that is not a known sidecar.
        target: The mean response time to meet, such as 200ms. Otherwise about twice the present one.
        prometheus_url: A Prometheus to look for Istio's metrics and for CPU usage in.
        metrics_config: The recommender's file of metrics sources.
        output: json prints the SLA or IHPA and the notes apart.
    """
    kind, name = kind_and_name(workload, (DEPLOYMENT, STATEFUL_SET, HPA))
    if kind is HPA and (container or target):
        raise InputError("--target" if target else "--container", "it is for an SLA", "name the HPA's workload instead")
    seconds = None if target is None else read_duration("--target", target, "0.1ms", "1h")
    config = load_config(metrics_config, prometheus_url)
    key = Key(namespace or context_namespace(cluster), name)
    async with Kube(cluster, "trimtab") as kube:
        if kind is HPA:
            manifest, notes = equivalent(await whole_hpa(kube, key))
        else:
            manifest, notes = suggestion(await examine(kube, kind, key, container, config), seconds)
    if output == "json":
        print_json({"ihpa" if kind is HPA else "sla": manifest, "notes": notes})
    else:
        print(*(f"# {printable(note)}" for note in notes), to_yaml([manifest]), sep="\n", end="")
