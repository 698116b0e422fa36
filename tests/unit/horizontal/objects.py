"""Objects for the pure tests, built from the JSON that the API server would send."""

from datetime import timedelta

import msgspec

from tests import builders
from tests.builders import NOW
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.horizontal.metric import MetricSpec
from trimtab.api.horizontal.profile import GATE, STATE_LABEL
from trimtab.api.kinds import Kind
from trimtab.api.meta import Condition, Object
from trimtab.api.scale import Scale
from trimtab_horizontal.targets import inputs_of, target_of
from trimtab_horizontal.workload import Workload

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
LONG_AGO = NOW - timedelta(hours=1)


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def pod(
    name, state="Online", *, gate=True, annotations=None, node="node", started=LONG_AGO, cpu=1000, metadata=None, **more
):
    """A parked pod has been out of service for an hour."""
    labels = {} if state == "Online" else {STATE_LABEL: state}
    metadata = {"labels": labels, "annotations": annotations or {}, "creationTimestamp": started} | (metadata or {})
    spec = {"nodeName": node, "readinessGates": [{"conditionType": GATE}] if gate else []}
    made = builders.pod(
        name, builders.container(cpu=cpu), metadata=metadata, spec=spec, phase=more.get("phase", "Running")
    )
    serves, since = state == "Online" or not gate, more.get("since", started)
    conditions = [Condition("Ready", str(more.get("ready", serves)), last_transition_time=since)]
    conditions += [Condition(GATE, str(serves), last_transition_time=since)] * gate
    status = msgspec.structs.replace(made.status, conditions=tuple(conditions), start_time=started)
    return msgspec.structs.replace(made, status=status)


def workload(pods, replicas=None, kind="Deployment", group="apps"):
    replicas = len(pods) if replicas is None else replicas
    scale = {
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"replicas": replicas},
        "status": {"replicas": len(pods)},
    }
    return Workload(Kind(kind, f"{group}/v1", "any", Object), msgspec.convert(scale, Scale), tuple(pods))


def autoscaler(*providers, **spec):
    defaults = {"scaleTargetRef": WEB, "minReplicas": 1, "maxReplicas": 20, "portraitProviders": providers}
    return msgspec.convert({"metadata": {"name": "web", "namespace": "shop"}, "spec": defaults | spec}, Autoscaler)


def target(metric, **options):
    return target_of(*inputs_of([msgspec.convert(metric, MetricSpec)], "spec.metrics"), **options)
