"""Objects for tests, built from the JSON that the API server would send."""

from datetime import UTC, datetime, timedelta

import msgspec

from trimtab.api.core import LimitRange, Node, ResourceQuota, Service
from trimtab.api.pod import Pod
from trimtab.api.size import Amount, Requirements, Size
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.matching.managed_pod import ManagedPod
from trimtab.matching.sla_policy import policy_of
from trimtab.messages.nodescales import Entry, NodeScales

NOW = datetime(2030, 1, 1, tzinfo=UTC)
MI = 2**20


def resources(cpu=None, limit=None, memory="128Mi", memory_limit="128Mi"):
    """Millicores. Guaranteed unless `limit` says otherwise; 0 is no limit."""
    limit = cpu if limit is None else limit
    requests = {"cpu": cpu and f"{cpu}m", "memory": memory}
    limits = {"cpu": limit and f"{limit}m", "memory": memory_limit}
    return {name: {k: v for k, v in part.items() if v} for name, part in (("requests", requests), ("limits", limits))}


def container(name="api", cpu=500, *, fields=None, **sizes):
    return {"name": name, "resources": resources(cpu, **sizes), **(fields or {})}


def sidecar(name, cpu, **sizes):
    return container(name, cpu, fields={"restartPolicy": "Always"}, **sizes)


def pod(
    name="web", *containers, init=(), in_force=None, allocated=None, resize=None, phase="Running", spec=None, **more
):
    """`in_force` and `allocated` are the first container's millicores, where they differ from its spec."""
    containers = containers or (container(),)

    def status(each):
        first = each is containers[0]
        applied = resources(in_force) if first and in_force else each["resources"]
        admitted = resources(allocated) if first and allocated else applied
        return {
            "name": each["name"],
            "state": {"running": {}},
            "resources": applied,
            "allocatedResources": admitted["requests"],
        }

    everything = [each["resources"] for each in (*containers, *init)]
    guaranteed = all(each["requests"] == each["limits"] and len(each["limits"]) == 2 for each in everything)
    best_effort = not any(each["requests"] or each["limits"] for each in everything)
    ready_since = more.get("ready_since", NOW - timedelta(hours=1))
    conditions = [{"type": "Ready", "status": str(bool(ready_since)), "lastTransitionTime": ready_since}]
    if resize:
        kind = "PodResizePending" if resize in ("Deferred", "Infeasible") else "PodResizeInProgress"
        conditions.append({"type": kind, "status": "True", "reason": resize, "observedGeneration": 2})
    metadata = {"name": name, "namespace": "shop", "uid": f"uid-{name}", "generation": 2, "resourceVersion": "7"}
    manifest = {
        "metadata": metadata | {"labels": {"app": "web"}} | more.get("metadata", {}),
        "spec": {"nodeName": "node", "containers": containers, "initContainers": init, **(spec or {})},
        "status": {
            "phase": phase,
            "qosClass": "Guaranteed" if guaranteed else "BestEffort" if best_effort else "Burstable",
            "observedGeneration": more.get("observed_generation", 2),
            "conditions": conditions,
            "containerStatuses": [status(each) for each in containers],
            "initContainerStatuses": [status(each) for each in init],
            **more.get("status", {}),
        },
    }
    return msgspec.convert(manifest, Pod)


def ailing(subject, *, ended=None, reason="Error", running=True, restarts=1, unready_since=None):
    """The pod with its first container unready. `ended` is when that last did."""
    last = {"terminated": {"exitCode": 137, "reason": reason, "finishedAt": ended}} if ended else {}
    state = {"running": {"startedAt": ended or NOW - timedelta(hours=1)}}
    manifest = msgspec.to_builtins(subject)
    first, *others = manifest["status"]["containerStatuses"]
    first |= {"lastState": last, "restartCount": restarts if ended else 0}
    first["state"] = state if running else {"waiting": {"reason": "CrashLoopBackOff"}}
    ready = {"type": "Ready", "status": "False", "lastTransitionTime": unready_since or ended}
    manifest["status"] |= {"containerStatuses": [first, *others], "conditions": [ready]}
    return msgspec.convert(manifest, Pod)


def node(cpu, memory="16Gi"):
    return msgspec.convert(
        {"metadata": {"name": "node"}, "status": {"allocatable": {"cpu": f"{cpu}m", "memory": memory}}}, Node
    )


def service(name="web", selector=None, labels=None, namespace="shop"):
    metadata = {"name": name, "namespace": namespace, "labels": {"app": "web"} if labels is None else labels}
    return msgspec.convert(
        {"metadata": metadata, "spec": {"selector": {"app": "web"} if selector is None else selector}}, Service
    )


def sla(name="web", *, age=0, status=None, **spec):
    metadata = {"name": name, "namespace": "shop", "uid": f"uid-{name}", "generation": 1}
    defaults = {
        "metric": {"responseTime": "200m"},
        "service": {"container": "api", "selector": {"matchLabels": {"app": "web"}}},
    }
    manifest = {"metadata": metadata | {"creationTimestamp": NOW - timedelta(days=age)}, "spec": defaults | spec}
    return msgspec.structs.replace(
        msgspec.convert(manifest, ServiceLevelAgreement), **({"status": status} if status else {})
    )


def limit_range(*items):
    return msgspec.convert({"metadata": {"name": "limits"}, "spec": {"limits": items}}, LimitRange)


def quota(hard, used, **spec):
    manifest = {"metadata": {"name": "quota"}, "spec": {"hard": hard, **spec}, "status": {"hard": hard, "used": used}}
    return msgspec.convert(manifest, ResourceQuota)


def member(of=None, *, rivals=None, template=None, **spec):
    """`template` is a container's resources."""
    of, agreement = of or pod(), sla(**spec)
    policy = policy_of(agreement.spec, ["sidecar"], "sidecar")
    known = {"template": msgspec.convert(template or {}, Requirements).size}
    return ManagedPod(
        of, of.container("api"), of.present_size("api"), agreement, service(), policy, rivals or {}, **known
    )


def entry(of, wants, *, name="api", sla="web", floor=5, memory=None, granted=False, **fields):
    applied = of.present_size(name)
    capped = Size(Amount(wants, wants), Amount(memory, memory) if memory else applied.memory)
    return Entry(
        "shop",
        of.key.name,
        of.metadata.uid,
        name,
        sla,
        applied,
        of.container(name).resources.size,
        wants,
        capped,
        floor=min(floor, wants),
        granted=capped if granted else None,
        **{"binding": "Target", "limit_ratio": 1, **fields},
    )


def by_sla(*entries):
    """As `GrantsBySla.entries` gives them."""
    return lambda key: [each for each in entries if (each.namespace, each.sla) == key]


def scales(*entries):
    return NodeScales("node", NOW, 5, entries)
