"""`trimtab suggest`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.api.duration import read_duration
from trimtab.api.kinds import DEPLOYMENT, HPA, STATEFUL_SET
from trimtab.api.manifest import to_yaml
from trimtab.api.meta import Key
from trimtab.api.schema import Json
from trimtab.errors import InputError
from trimtab.kube.client import Kube
from trimtab.kube.kubeconfig import context_namespace
from trimtab.kube.settings import KubeSettings
from trimtab.metrics.config import load_config
from trimtab_cli.context import KubeFlags, NamespaceFlag
from trimtab_cli.naming import kind_and_name
from trimtab_cli.output import ManifestOutput, print_json, printable
from trimtab_cli.suggest.agones.conversion import game_server_set
from trimtab_cli.suggest.agones.resources import FLEET
from trimtab_cli.suggest.agones.source import find_originals
from trimtab_cli.suggest.examination import examine, whole_hpa
from trimtab_cli.suggest.from_hpa import equivalent
from trimtab_cli.suggest.sla import Wishes, suggestion

Replicas = Annotated[int | None, Parameter(validator=Number(gte=1, lt=2**31))]


async def suggest(
    workload: str = "",
    /,
    *,
    files: Annotated[tuple[Path, ...], Parameter(name="--from", consume_multiple=True)] = (),
    namespace: NamespaceFlag = None,
    container: str | None = None,
    target: str | None = None,
    min_replicas: Replicas = None,
    max_replicas: Replicas = None,
    watch: str = "30s",
    cluster: KubeFlags = KubeSettings(),
    prometheus_url: str | None = None,
    metrics_config: Path | None = None,
    output: ManifestOutput = "yaml",
) -> None:
    """Print an SLA in Preview mode for a running workload, an IHPA for an HPA, or a GameServerSet for an Agones Fleet.

    Args:
        workload: Such as deployment/web, sts/db, hpa/web or fleet/lobby.
        files: Read the Fleet and its FleetAutoscaler from these files, not from the cluster.
        container: The one to resize. Otherwise kubectl's default container, or the largest that is no sidecar.
        target: The mean response time to meet, such as 200ms. Otherwise about twice the present one.
        min_replicas: Let the SLA set the count, from this many. Otherwise the HPA's least, or the present count.
        max_replicas: Let the SLA set the count, up to this many. With neither bound and no HPA, it is left alone.
        watch: How long to watch the metrics. 0 reads them once.
        prometheus_url: A Prometheus to look for Istio's metrics and for CPU usage in.
        metrics_config: The recommender's file of metrics sources.
        output: json prints the manifest and the notes apart.
    """
    if not (workload or files):
        raise InputError("", "there is nothing to read", "name a workload, such as deployment/web, or give --from")
    choices = (FLEET,) if files else (DEPLOYMENT, STATEFUL_SET, HPA, FLEET)
    kind, name = kind_and_name(workload, choices) if workload else (FLEET, "")
    for_an_sla = {
        "--target": target,
        "--container": container,
        "--min-replicas": min_replicas,
        "--max-replicas": max_replicas,
    }
    for flag, value in for_an_sla.items():
        if kind in (HPA, FLEET) and value:
            raise InputError(
                flag, "it is for an SLA", "name the HPA's workload instead" if kind is HPA else "remove it"
            )
    if kind is FLEET:
        _show(output, "gameServerSet", *game_server_set(await find_originals(files, cluster, namespace, name)))
        return
    if min_replicas and max_replicas and min_replicas > max_replicas:
        raise InputError("--min-replicas", f"{min_replicas} is above --max-replicas ({max_replicas})", "lower it")
    target_seconds = None if target is None else read_duration("--target", target, "0.1ms", "1h")
    wishes = Wishes(target_seconds, min_replicas, max_replicas)
    watch_seconds = read_duration("--watch", watch, "0", "1d")
    config = load_config(metrics_config, prometheus_url)
    key = Key(namespace or context_namespace(cluster), name)
    async with Kube(cluster, "trimtab") as kube:
        if kind is HPA:
            manifest, notes = equivalent(await whole_hpa(kube, key))
        else:
            manifest, notes = suggestion(await examine(kube, kind, key, container, config, watch_seconds), wishes)
    _show(output, "ihpa" if kind is HPA else "sla", manifest, notes)


def _show(output: ManifestOutput, json_key: str, manifest: Json, notes: list[str]) -> None:
    if output == "json":
        print_json({json_key: manifest, "notes": notes})
    else:
        print(*(f"# {printable(note)}" for note in notes), to_yaml([manifest]), sep="\n", end="")
