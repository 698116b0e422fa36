"""A tenant with an object of every watched kind, for mutations to start from. Its pods share the neighbour's node."""

from tests.game.manifests import game_server_set, network, sized
from tests.isolation.neighbour import NODE_NAME
from tests.unit.horizontal.specs import cron, dynamic, gray, reactive, resource, static, window
from trimtab.api import kinds
from trimtab.api.game.kinds import INGRESS, POD_PROBE_MARKER
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.horizontal.profile import GATE
from trimtab_sandbox import manifests
from trimtab_sandbox.workload import CONTAINER, Workload, guaranteed

FUSE = "fuse"  # a quota that is never mutated, so that no count fills the machine with pods


def _definition(kind):
    """It admits anything, which is more than the real one does."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": kind.api_version.split("/")[1], "served": True, "storage": True, "schema": schema}
    spec = {"group": kind.group, "scope": "Namespaced", "names": {"kind": kind.name, "plural": kind.plural}}
    metadata = {"annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}}
    name = f"{kind.plural}.{kind.group}"
    return manifests.manifest(
        kinds.CRD.api_version, kinds.CRD.name, name, metadata=metadata, spec=spec | {"versions": [version]}
    )


FOREIGN_DEFINITIONS = [_definition(kinds.VPA), _definition(POD_PROBE_MARKER)]


def objects_of(name):
    """What its controllers and trimtab add makes up the rest. Those with no namespace have its name."""

    def an(kind, own_name="thing", **fields):
        place = (own_name, name) if kind.namespaced else (name,)
        return manifests.manifest(kind.api_version, kind.name, *place, **fields)

    def workload(own_name, pod=None, **options):
        pod_spec = {"nodeName": NODE_NAME, **(pod or {})}
        return Workload(name=own_name, namespace=name, resources=guaranteed("200m"), pod_spec=pod_spec, **options)

    def controller(kind, **spec):
        template = workload(kind.token).deployment()["spec"]
        del template["replicas"]
        return an(kind, kind.token, spec=template | spec)

    load = {"requests-per-second": "5", "metrics-window": "1s"}
    bounds = {"minResources": {"cpu": "50m"}, "maxResources": {"cpu": "2", "memory": "1Gi"}, "moveAfterSeconds": 5}
    counted = workload("counted", load=load, sla_spec={"minReplicas": 1, "maxReplicas": 2})
    shop = workload("shop", pod={"readinessGates": [{"conditionType": GATE}]})
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    portraits = [static(1), cron(window("0 0 * * *", "0 1 * * *", 2, "UTC"), priority=2)]
    portraits += [dynamic(reactive(resource(averageUtilization=50)), priority=3)]
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": name}
    driver = f"{name}.example.com"
    apart = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}
    pending = {
        "containers": [{"name": CONTAINER, "image": "example/pending", "resources": guaranteed("100m")}],
        "nodeSelector": {"zone": "nowhere"},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "topologySpreadConstraints": [apart | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}],
        "tolerations": [{"key": "odd", "operator": "Exists"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "thing"}}],
    }
    node = manifests.node(name) | {"spec": {"taints": [{"key": "odd", "effect": "NoSchedule"}]}}
    policies = [{"containerName": "*", "mode": "Auto", "controlledResources": ["memory"]}]
    return [
        an(kinds.NAMESPACE),
        node,
        an(kinds.RESOURCE_QUOTA, FUSE, spec={"hard": {"pods": "60", "services": "30"}}),
        an(kinds.RESOURCE_QUOTA, spec={"hard": {"requests.cpu": "100", "limits.memory": "1Ti"}}),
        an(kinds.LIMIT_RANGE, spec={"limits": [{"type": "Container", "default": {"cpu": "100m", "memory": "64Mi"}}]}),
        *workload("web", load=load, replicas=3, sla_spec=bounds).manifests(),
        *counted.manifests(),
        shop.deployment(),
        an(
            IHPA,
            "shop",
            spec={
                "scaleTargetRef": target,
                "minReplicas": 1,
                "maxReplicas": 3,
                "portraitProviders": portraits,
                "behavior": gray("Standby", 50, 1),
            },
        ),
        game_server_set(
            name,
            2,
            container={"resources": sized("50m")},
            pod={"nodeName": NODE_NAME},
            network=network("NodePort", PortProtocols="80/TCP"),
        ),
        workload("elsewhere").hpa(50, maxReplicas=2),
        an(
            kinds.VPA,
            spec={
                "targetRef": target | {"name": "web"},
                "updatePolicy": {"updateMode": "Off"},
                "resourcePolicy": {"containerPolicies": policies},
            },
        ),
        an(POD_PROBE_MARKER, spec={"probes": []}, status={"observedGeneration": 1}),
        an(INGRESS, spec={"defaultBackend": {"service": {"name": "web", "port": {"number": 8000}}}}),
        controller(kinds.STATEFUL_SET),
        controller(kinds.CONTROLLER, selector={"app": kinds.CONTROLLER.token}),
        controller(kinds.DAEMON_SET),
        an(kinds.POD, "pending", spec=pending),
        an(kinds.BUDGET, spec={"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}),
        an(
            kinds.PROBE_FAILURE,
            reason="Unhealthy",
            involvedObject={"kind": "Pod", "namespace": name, "name": "pending"},
            lastTimestamp="2020-01-01T00:00:00Z",
        )
        | {"kind": "Event"},
        an(kinds.PRIORITY_CLASS, value=5),
        an(kinds.RUNTIME_CLASS, handler="odd", overhead={"podFixed": {"cpu": "10m"}}),
        an(kinds.STORAGE_CLASS, provisioner=driver, volumeBindingMode="WaitForFirstConsumer"),
        an(kinds.CLAIM, spec=storage | {"resources": {"requests": {"storage": "1Gi"}}}),
        an(
            kinds.VOLUME,
            spec=storage | {"capacity": {"storage": "1Gi"}, "csi": {"driver": driver, "volumeHandle": name}},
        ),
        an(kinds.CSI_DRIVER, spec={"storageCapacity": True}),
        an(kinds.CSI_NODE, spec={"drivers": [{"name": driver, "nodeID": name, "allocatable": {"count": 3}}]}),
        an(kinds.CSI_CAPACITY, storageClassName=name, capacity="10Gi", nodeTopology={}),
        an(kinds.ATTACHMENT, spec={"attacher": driver, "nodeName": name, "source": {"persistentVolumeName": name}}),
    ]
