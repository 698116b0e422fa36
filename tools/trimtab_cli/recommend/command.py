"""`trimtab recommend`: the SLAs' sizes as a kustomize component, or every workload's from its history."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from trimtab.api.kinds import POD, POD_SCALE, REPLICA_SET, SLA
from trimtab.api.manifest import to_yaml
from trimtab.api.meta import Key, OwnerReference
from trimtab.api.owners import scale_target_of, typed_lookup
from trimtab.api.schema import Json
from trimtab.api.sla import PodScale, ServiceLevelAgreement
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import Kube, ignoring
from trimtab.kube.discovery import Discovery, UnknownKindError
from trimtab.kube.kubeconfig import context_namespace
from trimtab.kube.settings import KubeSettings
from trimtab.messages.nodescales import Binding
from trimtab_cli.context import KubeFlags, NamespaceFlag
from trimtab_cli.existence import absence, require_namespace
from trimtab_cli.naming import kind_and_name
from trimtab_cli.output import ManifestOutput, print_json, progress
from trimtab_cli.recommend.from_history import sizes_from_history
from trimtab_cli.recommend.template_patch import patch_for


async def recommend(
    sla: str | None = None,
    /,
    *,
    namespace: NamespaceFlag = None,
    cluster: KubeFlags = KubeSettings(),
    prometheus_url: str | None = None,
    metrics_config: Path | None = None,
    output: ManifestOutput = "yaml",
) -> None:
    """Print the sizes that SLAs recommend now, as a kustomization.yaml of kind Component.

    Args:
        sla: Such as sla/checkout. Otherwise every SLA of the namespace.
        prometheus_url: List every workload's sizes from this Prometheus's history instead, for all namespaces or one.
        metrics_config: The services' file of metrics sources, for Prometheus's address and credentials.
        output: The same object, as JSON.
    """
    if prometheus_url is None and metrics_config is None:
        recommended = await _component(sla, namespace, cluster)
    elif sla:
        raise InputError(sla, "sizes from history are not an SLA's", "leave out either it or Prometheus's options")
    else:
        recommended = await sizes_from_history(prometheus_url, metrics_config, namespace)
    if output == "json":
        print_json(recommended)
    else:
        print(to_yaml([recommended]), end="")


async def _component(sla: str | None, namespace: str | None, cluster: KubeSettings) -> Json:
    name = kind_and_name(sla, [SLA])[1] if sla else None
    namespace = namespace or context_namespace(cluster)
    async with Kube(cluster, "trimtab") as kube:
        await require_namespace(kube, namespace)
        slas = {each.key.name: each for each in await kube.list(SLA, namespace) if name in (None, each.key.name)}
        if name and not slas:
            raise await absence(kube, SLA, Key(namespace, name))
        learning = [each for each in slas if is_learning(slas[each])]
        scales = await kube.list(POD_SCALE, namespace)
        learned = [each for each in scales if each.spec.service_level_agreement in slas.keys() - learning]
        patches = await _patches(kube, namespace, learned, slas)
    if learning:
        message = f"still learning, with no size to advise yet: {', '.join(f'sla/{each}' for each in learning)}"
        if not patches:
            raise UnavailableError(f"{message}; ask again in a few minutes")
        progress(f"Skipped what is {message}")
    if not patches:
        raise InputError(sla or f"namespace {namespace}", "no workload has a recommended size", "see `kubectl get sla`")
    return {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "patches": patches}


def is_learning(sla: ServiceLevelAgreement) -> bool:
    """Whether its pods are only held at the size that they have, for want of samples."""
    return sla.status.binding in (Binding.LEARNING, Binding.NO_SAMPLES)


async def _patches(
    kube: Kube, namespace: str, scales: Sequence[PodScale], slas: Mapping[str, ServiceLevelAgreement]
) -> list[Json]:
    pods = await kube.list(POD, namespace)
    replica_sets = {each.key: each for each in await kube.list(REPLICA_SET, namespace)}
    lookup = typed_lookup([REPLICA_SET], lambda _, key: replica_sets.get(key))
    owners = {pod.key.name: scale_target_of(pod, lookup) for pod in pods}
    by_workload: dict[OwnerReference, list[PodScale]] = defaultdict(list)
    for scale in scales:
        if owner := owners.get(scale.spec.pod):
            by_workload[owner].append(scale)
        else:
            progress(f"Skipped the pod {scale.spec.pod}: it has no workload")

    patches, discovery = [], Discovery(kube)
    for owner in sorted(by_workload, key=lambda each: (each.kind, each.name)):
        try:
            kind = (await discovery.find(owner.api_version, owner.kind)).kind
            with ignoring(404):
                workload = msgspec.json.decode(await kube.request("GET", kind.path(namespace, owner.name)))
                steps, notes = patch_for(workload, by_workload[owner], slas)
                for note in notes:
                    progress(f"{owner.kind}/{owner.name}: {note}")
                target = {"group": kind.group, "kind": kind.name, "name": owner.name.replace(".", r"\.")}
                patches.append({"target": target, "patch": to_yaml([steps])})
        except (UnknownKindError, InputError) as error:
            progress(f"Skipped {owner.kind}/{owner.name}: {error}")
    return patches
