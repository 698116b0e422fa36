"""Small random clusters that mix every feature, as raw manifests. Values are few and round, so that they collide.

Round shares of round nodes land on the edges where integer and float arithmetic part, such as 10 % against 78 %.
"""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.manifests import HOSTNAME, PREFERRED, REQUIRED, ZONE, manifest

GPU, HUGE = "example.com/gpu", "hugepages-2Mi"
APPS, TIERS, ZONES = ("web", "api", "db", "cache"), ("front", "back"), ("z1", "z2", "z3")
NAMESPACES = ("default", "blue", "limited")
TOPOLOGIES = (HOSTNAME, ZONE, ZONE, "rack")
TAINTS = (
    ("gpu", "yes", "NoSchedule"),
    ("team", "a", "NoExecute"),
    ("spot", "", "PreferNoSchedule"),
    ("old", "1", "PreferNoSchedule"),
)
IMAGES = {
    "big:1": 900 * 2**20,
    "mid:latest": 500 * 2**20,
    "small:1": 30 * 2**20,
    "host:5000/huge:latest": 3 * 2**30 + 1,
}
CPUS = ("0", "1m", "100m", "100m", "250m", "290m", "0.5", "780m", "1", "1500m", "0.0001", "2")
MEMORIES = ("0", "400m", "64Mi", "100Mi", "200Mi", "780Mi", "129e6", "1Gi", "1.5Gi", "1G", "2900Mi")
DRIVER = "disk.example.com"

# Admission caches these, so every cluster has the same ones.
FOUNDATION = [
    manifest("Namespace", "blue", labels={"team": "a"}),
    manifest("Namespace", "limited", labels={"team": "b"}),
    *(manifest("PriorityClass", name, value=value) for name, value in (("low", -5), ("mid", 100), ("high", 1000))),
    manifest("PriorityClass", "usual", value=10, globalDefault=True),
    manifest("PriorityClass", "aloof", value=1000, preemptionPolicy="Never"),
    manifest("PriorityClass", "polite", value=500, preemptionPolicy="Never"),
    manifest(
        "RuntimeClass",
        "boxed",
        handler="boxed",
        overhead={"podFixed": {"cpu": "50m", "memory": "20Mi"}},
        scheduling={"nodeSelector": {"os": "linux"}, "tolerations": [{"key": "team", "operator": "Exists"}]},
    ),
    manifest(
        "LimitRange",
        "defaults",
        "limited",
        spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "150m"}, "default": {"memory": "3Gi"}}]},
    ),
]


@dataclass
class Case:
    configuration: dict
    objects: list[dict]  # there before the scheduler starts
    pending: list[dict]


def generate(seed, pods):
    return _Generator(seed).case(pods)


class _Generator(random.Random):
    def case(self, pods):
        self.names = [f"n{number:02}" for number in range(self.choice((3, 8, 14, 20, 30, 45)))]
        self.starts = iter(self.sample(range(100_000), 5000))  # distinct, so that victims have one order
        self.objects = [*FOUNDATION, *map(self.node, self.names), *self.groups(), *self.storage()]
        placed = [self.placed(f"old-{number}") for number in range(len(self.names) * self.randint(1, 3))]
        pending = [self.pending(f"new-{number}") for number in range(pods)]
        return Case(
            make.configuration(self.profile("default-scheduler"), self.profile("second")),
            self.objects + placed,
            pending,
        )

    def maybe(self, chance):
        return self.random() < chance

    def some(self, choices, most):
        return self.sample(choices, self.randint(1, min(most, len(choices))))

    def several(self, make_one, most=2):
        return [make_one() for _ in range(self.randint(1, most))]

    def fields(self, **options):
        """Each option is a chance and a function that makes the value."""
        return {name: make_one() for name, (chance, make_one) in options.items() if self.maybe(chance)}

    def node(self, name):
        labels = self.fields(
            rack=(0.8, lambda: self.choice(("r1", "r2", "r3", "r4"))),
            size=(0.8, lambda: self.choice(("1", "5", "10", "big"))),
            os=(0.9, lambda: "linux"),
        )
        offers = {"pods": self.choice(("4", "12", "110", "110"))}
        offers |= {name: self.choice(amounts) for name, amounts in _EXTRAS.items() if self.maybe(0.5)}
        taints = [dict(zip(("key", "value", "effect"), each, strict=True)) for each in TAINTS if self.maybe(0.12)]
        return make.node(
            name,
            self.choice(("1", "2", "3900m", "4", "10", "10", "16")),
            self.choice(("1000Mi", "4Gi", "10000Mi", "10000Mi", "16G", "32Gi")),
            zone=self.choice(ZONES) if self.maybe(0.9) else None,
            labels=labels,
            offers=offers,
            images={image: size for image, size in IMAGES.items() if self.maybe(0.35)},
            taints=taints,
            unschedulable=self.maybe(0.06),
        )

    def groups(self):
        for namespace in NAMESPACES:
            for app in APPS:
                yield make.workload(_OWNERS[app], app, 0, namespace=namespace)
                if self.maybe(0.25):
                    selector = self.choice(({"app": app}, {"tier": self.choice(TIERS)}))
                    spec = {"selector": selector, "clusterIP": "None", "ports": [{"port": 80}]}
                    yield manifest("Service", app, namespace, spec=spec)
                if self.maybe(0.35):
                    spec = {"minAvailable": 1, "selector": self.selector()}
                    status = {"disruptionsAllowed": self.randint(0, 2), "currentHealthy": 1, "desiredHealthy": 1}
                    yield manifest(
                        "PodDisruptionBudget", app, namespace, spec=spec, status=status | {"expectedPods": 1}
                    )

    def storage(self):
        waiting = {"volumeBindingMode": "WaitForFirstConsumer"}
        zoned = [{"matchLabelExpressions": [{"key": ZONE, "values": self.some(ZONES, 2)}]}]
        yield manifest("StorageClass", "now", provisioner=DRIVER)
        yield manifest("StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **waiting)
        yield manifest("StorageClass", "zoned", provisioner=DRIVER, allowedTopologies=zoned, **waiting)
        yield manifest("StorageClass", "metered", provisioner="metered.example.com", **waiting)
        yield manifest("CSIDriver", "metered.example.com", spec={"storageCapacity": True})
        for zone in self.some(ZONES, 3):
            place = {"nodeTopology": {"matchLabels": {ZONE: zone}}, "capacity": self.choice(("1Gi", "5Gi"))}
            yield manifest("CSIStorageCapacity", zone, "default", storageClassName="metered", **place)
        for name in self.names:
            if self.maybe(0.6):
                driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": self.randint(0, 2)}}
                yield manifest("CSINode", name, spec={"drivers": [driver]})
        for number in range(6):
            where = make.on_nodes(HOSTNAME, *self.some(self.names, 3))
            yield make.volume(f"local-{number}", "local", f"{number + 1}Gi", driver="local.example.com", where=where)
        for number in range(8):
            name, label = f"bound-{number}", self.choice((ZONE, "failure-domain.beta.kubernetes.io/zone"))
            ties = self.fields(
                where=(0.4, lambda: make.on_nodes(ZONE, *self.some(ZONES, 2))),
                labels=(0.4, lambda label=label: {label: "__".join(self.some(ZONES, 2))}),
            )
            yield make.volume(name, "now", phase="Bound", **ties)
            yield make.claim(name, "now", volume=name, mode="ReadWriteOncePod" if number < 2 else "ReadWriteOnce")
            if self.maybe(0.3):
                spec = {
                    "attacher": DRIVER,
                    "nodeName": self.choice(self.names),
                    "source": {"persistentVolumeName": name},
                }
                yield manifest("VolumeAttachment", name, spec=spec)
        yield make.claim("unbound", "now")
        yield make.claim("dangling", "now", volume="gone")
        yield make.claim("lost", "now", volume="gone") | {"status": {"phase": "Lost"}}
        for number in range(8):
            storage_class = self.choice(("local", "local", "zoned", "metered"))
            yield make.claim(f"waiting-{number}", storage_class, f"{self.randint(1, 4) * 1000 + number}Mi")

    def placed(self, name):
        pod = self.pod(name, nodeName=self.choice(self.names))
        pod["status"]["phase"] = self.choice(["Running"] * 12 + ["Succeeded", "Failed"])
        if self.maybe(0.1) and pod["status"]["phase"] == "Running":
            pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        if self.maybe(0.2):
            status = {"name": "c0", "image": "i", "imageID": "i", "ready": True, "restartCount": 0}
            status |= {"resources": {"requests": self.amounts()}, "allocatedResources": self.amounts()}
            pod["status"]["containerStatuses"] = [status]
            if self.maybe(0.5):
                reason = self.choice(("Infeasible", "Deferred"))
                pod["status"]["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]
        return pod

    def pending(self, name):
        pod = self.pod(name, **self.fields(schedulerName=(0.25, lambda: "second")))
        spec = pod["spec"]
        if pod["metadata"]["namespace"] == "default" and self.maybe(0.12):
            # It stays half bound for good, without a start time, so it must never be a victim. Nor may it
            # preempt: the oracle puts a preemptor on its node by hand, which would reserve no volume.
            spec["priorityClassName"] = "aloof"
            spec["volumes"] = make.mounts(*(f"waiting-{number}" for number in self.some(range(8), 2)))
        elif self.maybe(0.02):
            spec["volumes"] = make.mounts(self.choice(("unbound", "dangling", "lost", "missing")))
        return pod

    def pod(self, name, **spec):
        app, namespace = self.choice(APPS), self.choice(("default", *NAMESPACES))
        labels = {"app": app} | self.fields(
            tier=(0.7, lambda: self.choice(TIERS)), rev=(0.6, lambda: self.choice("12"))
        )
        spec["containers"] = [self.container(f"c{number}") for number in range(self.choice((1, 1, 1, 2)))]
        spec |= self.fields(
            initContainers=(0.2, lambda: [self.init_container(f"i{number}") for number in range(self.randint(1, 3))]),
            priorityClassName=(0.6, lambda: self.choice(("low", "low", "mid", "mid", "high", "polite"))),
            runtimeClassName=(0.06, lambda: "boxed"),
            nodeSelector=(0.08, lambda: self.choice(({ZONE: self.choice(ZONES)}, {"os": "linux"}))),
            tolerations=(0.4, lambda: self.several(self.toleration, 3)),
            topologySpreadConstraints=(0.3, self.constraints),
        )
        spec["affinity"] = self.fields(
            nodeAffinity=(0.3, self.node_affinity),
            podAffinity=(0.18, self.pod_affinity),
            podAntiAffinity=(0.18, self.pod_affinity),
        )
        if self.maybe(0.12):
            self.add_port(spec)
        if namespace == "default" and self.maybe(0.15):
            spec["volumes"] = make.mounts(*(f"bound-{number}" for number in self.some(range(8), 2)))
        elif self.maybe(0.06):
            disk = {"targetPortal": "portal.invalid", "iqn": "iqn.2001-04.com.example:a", "lun": 0}
            spec["volumes"] = [{"name": "disk", "iscsi": disk | {"readOnly": self.maybe(0.5)}}]
        if namespace != "limited" and self.maybe(0.08):
            self.size_as_a_whole(spec)
        started = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self.starts))
        owner = (_OWNERS[app], app) if self.maybe(0.5) else None
        status = {"startTime": f"{started:%Y-%m-%dT%H:%M:%SZ}"}
        return make.pod(name, namespace=namespace, labels=labels, owner=owner, status=status, **spec)

    def amounts(self):
        return self.fields(cpu=(0.8, lambda: self.choice(CPUS)), memory=(0.8, lambda: self.choice(MEMORIES)))

    def container(self, name):
        requests = self.amounts() | {name: amount for name, amount in _EXTRA_REQUESTS.items() if self.maybe(0.05)}
        if HUGE in requests:
            requests.setdefault("cpu", "100m")
        made = make.container(name, self.choice((*IMAGES, "mid", "host:5000/huge", "other:1")), **requests)
        return made | {"resources": {"limits": requests}} if self.maybe(0.15) else made

    def init_container(self, name):
        return self.container(name) | self.fields(restartPolicy=(0.4, lambda: "Always"))

    def size_as_a_whole(self, spec):
        spec.pop("initContainers", None)
        for each in spec["containers"]:
            each["resources"] = {"requests": self.fields(cpu=(0.5, lambda: "100m"), memory=(0.3, lambda: "64Mi"))}
        whole = self.choice(({"cpu": "1"}, {"memory": "1Gi"}, {"cpu": "780m", "memory": "780Mi"}))
        spec["resources"] = {self.choice(("requests", "limits")): whole}

    def add_port(self, spec):
        number = self.choice((80, 443))
        port = {"containerPort": number} | self.fields(protocol=(0.3, lambda: "UDP"))
        if self.maybe(0.3):
            spec["hostNetwork"] = True
        else:
            port |= {"hostPort": number} | self.fields(hostIP=(0.5, lambda: self.choice(("127.0.0.1", "127.0.0.2"))))
        self.choice(spec["containers"] + spec.get("initContainers", []))["ports"] = [port]

    def toleration(self):
        key, value, effect = self.choice((*TAINTS, ("node.kubernetes.io/unschedulable", "", "NoSchedule")))
        ways = ({"key": key, "value": value}, {"key": key, "operator": "Exists"}, {"key": key, "value": "no"})
        return self.choice((*ways, {"operator": "Exists"})) | self.fields(effect=(0.6, lambda: effect))

    def selector(self):
        operator = self.choice(("In", "NotIn", "Exists", "DoesNotExist"))
        test = {"key": "tier", "operator": operator} | ({"values": self.some(TIERS, 2)} if "In" in operator else {})
        labels = {"matchLabels": {"app": self.choice(APPS)}}
        return self.choice(
            (labels, labels, labels, labels, {"matchExpressions": [test]}, labels | {"matchExpressions": [test]}, {})
        )

    def selecting(self, *key_fields):
        if self.maybe(0.04):
            return {}
        return {"labelSelector": self.selector()} | ({self.choice(key_fields): ["rev"]} if self.maybe(0.2) else {})

    def constraints(self):
        pairs = self.some([(key, hard) for key in (HOSTNAME, ZONE, "rack") for hard in (True, False)], 3)
        policy = (0.25, lambda: self.choice(("Honor", "Ignore")))
        return [
            make.spread(key, None, self.randint(1, 3), hard=hard)
            | self.selecting("matchLabelKeys")
            | self.fields(
                minDomains=(0.2 * hard, lambda: self.randint(2, 5)), nodeAffinityPolicy=policy, nodeTaintsPolicy=policy
            )
            for key, hard in pairs
        ]

    def node_term(self):
        def test():
            key, operator, values = self.choice(
                (
                    (ZONE, "In", self.some(ZONES, 2)),
                    ("rack", "NotIn", ["r1"]),
                    ("os", "Exists", []),
                    ("rack", "DoesNotExist", []),
                    ("size", self.choice(("Gt", "Lt")), [self.choice(("1", "5", "7"))]),
                )
            )
            return {"key": key, "operator": operator, "values": values}

        def named():
            return {
                "key": "metadata.name",
                "operator": self.choice(("In", "In", "NotIn")),
                "values": [self.choice(self.names)],
            }

        return self.fields(
            matchExpressions=(0.85, lambda: self.several(test)), matchFields=(0.25, lambda: self.several(named))
        )

    def weight(self):
        return self.choice((1, 7, 29, 50, 57, 58, 71, 100))  # 29 of 100 and its like fall just short in floats

    def node_affinity(self):
        required = (0.5, lambda: {"nodeSelectorTerms": self.several(self.node_term)})
        preferred = (0.7, lambda: self.several(lambda: {"weight": self.weight(), "preference": self.node_term()}, 3))
        return self.fields(**{REQUIRED: required, PREFERRED: preferred})

    def pod_term(self):
        scope = self.fields(
            namespaces=(0.2, lambda: self.some(NAMESPACES, 2)),
            namespaceSelector=(0.2, lambda: self.choice(({}, {"matchLabels": {"team": "a"}}, _BY_NAME))),
        )
        return {"topologyKey": self.choice(TOPOLOGIES)} | self.selecting("matchLabelKeys", "mismatchLabelKeys") | scope

    def pod_affinity(self):
        preferred = (0.7, lambda: self.several(lambda: {"weight": self.weight(), "podAffinityTerm": self.pod_term()}))
        return self.fields(**{REQUIRED: (0.35, lambda: self.several(self.pod_term)), PREFERRED: preferred})

    def profile(self, name):
        if name == "default-scheduler" and self.maybe(0.5):
            return {"schedulerName": name}
        args = self.fields(
            NodeResourcesFit=(0.9, self.fit_args),
            NodeResourcesBalancedAllocation=(
                0.5,
                lambda: {"resources": [{"name": each} for each in self.some(_SCORED, 4)]},
            ),
            InterPodAffinity=(
                0.5,
                lambda: {"hardPodAffinityWeight": self.choice((0, 1, 30)), _IGNORING: self.maybe(0.4)},
            ),
            PodTopologySpread=(
                0.4,
                lambda: {"defaultingType": "List", "defaultConstraints": self.default_constraints()},
            ),
            NodeAffinity=(0.25, lambda: {"addedAffinity": self.choice(_ADDED_AFFINITIES)}),
        )
        weighted = (
            0.5,
            lambda: {"enabled": [{"name": each, "weight": self.randint(0, 5)} for each in self.some(_SCORERS, 3)]},
        )
        plugins = self.fields(multiPoint=weighted, score=weighted)
        if self.maybe(0.4):
            point, off = self.choice(_SWITCHES)
            plugins.setdefault(point, {})["disabled"] = [{"name": off}]
        return {
            "schedulerName": name,
            "plugins": plugins,
            "pluginConfig": [{"name": k, "args": v} for k, v in args.items()],
        }

    def fit_args(self):
        kind = self.choice(("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"))
        strategy = {
            "type": kind,
            "resources": [{"name": each, "weight": self.randint(1, 5)} for each in self.some(_SCORED, 4)],
        }
        if kind == "RequestedToCapacityRatio":
            shape = [{"utilization": at, "score": self.randint(0, 10)} for at in sorted(self.some(range(0, 101, 5), 4))]
            strategy["requestedToCapacityRatio"] = {"shape": shape}
        ignoring = self.fields(
            ignoredResources=(0.15, lambda: [GPU]), ignoredResourceGroups=(0.15, lambda: ["example.com"])
        )
        return {"scoringStrategy": strategy} | ignoring

    def default_constraints(self):
        return [
            make.spread(key, None, self.randint(1, 3), hard=self.maybe(0.4)) for key in self.some((HOSTNAME, ZONE), 2)
        ]


_OWNERS = dict(zip(APPS, ("ReplicaSet", "ReplicationController", "StatefulSet", "ReplicaSet"), strict=True))
_EXTRAS = {GPU: ("1", "4"), "ephemeral-storage": ("10Gi", "100Gi"), HUGE: ("100Mi", "1Gi")}
_EXTRA_REQUESTS = {GPU: "1", "ephemeral-storage": "4Gi", HUGE: "40Mi"}
_SCORED = ("cpu", "memory", *_EXTRAS)
_SCORERS = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "ImageLocality",
)
_IGNORING = "ignorePreferredTermsOfExistingPods"
_BY_NAME = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}
_ADDED_AFFINITIES = (
    {REQUIRED: make.on_nodes(ZONE, "z1", "z2")},
    {PREFERRED: [{"weight": 29, "preference": make.on_nodes("rack", "r1")["nodeSelectorTerms"][0]}]},
)
_SWITCHES = (
    ("score", "NodeResourcesBalancedAllocation"),
    ("score", "TaintToleration"),
    ("filter", "TaintToleration"),
    ("multiPoint", "NodePorts"),
    ("multiPoint", "DynamicResources"),
    ("postFilter", "DefaultPreemption"),
)
