"""Chooses the container and the Service that an SLA should name. No I/O."""

import re
from collections.abc import Collection, Sequence

from trimtab.api.core import Service
from trimtab.api.meta import Key
from trimtab.api.pod import Container, Pod
from trimtab.api.sla import SUBJECT_TO_LABEL
from trimtab.errors import InputError

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_SIDECAR_NAME = re.compile(r"\b(proxy|sidecar|envoy|reloader|metrics|exporter|agent|collector|fluent-?bit|fluentd)\b")
# The last word of a label whose value changes with a release, as in app.kubernetes.io/version and helm.sh/chart.
_RELEASE_LABEL = re.compile(r"(^|[/._-])(version|chart|revision|commit|sha|hash|build|run-id)$", re.IGNORECASE)


def main_container(pod: Pod, measuring: Collection[str] = ()) -> str:
    """The one that kubectl takes for the default, or else the largest that is no sidecar."""
    named = pod.metadata.annotations.get(_DEFAULT_CONTAINER, "")
    if any(container.name == named for container in pod.spec.containers):
        return named

    def rank(container: Container) -> tuple[bool, bool, int]:
        is_application = not _SIDECAR_NAME.search(container.name)
        return container.name not in measuring, is_application, container.resources.size.cpu.request

    return max(pod.spec.containers, key=rank).name


def lasting_labels(service: Service) -> dict[str, str]:
    """Those that the next upgrade will not change. A version that the Service itself selects on is its identity."""
    return {
        name: value
        for name, value in service.metadata.labels.items()
        if name != SUBJECT_TO_LABEL and (name in service.spec.selector or not _RELEASE_LABEL.search(name))
    }


def main_service(workload: Key, pod: Pod, services: Sequence[Service]) -> Service:
    """Raises InputError if no SLA could find the pod."""
    serving = [each for each in services if each.selects(pod.metadata.labels)]
    if not serving:
        raise InputError(str(workload), "no Service selects its pods", "create one, since an SLA finds pods through it")
    best = max(serving, key=lambda each: (bool(lasting_labels(each)), len(each.spec.selector), each.key == workload))
    if not lasting_labels(best):
        remedy = f"run kubectl label service {best.key.name} -n {best.key.namespace} app={best.key.name}"
        raise InputError(f"Service {best.key}", "it has no lasting label for an SLA to select", remedy)
    return best
