"""The clusters that speed is measured on. Each function gives the objects that exist first, and the pending pods."""

import csv
import random
from pathlib import Path

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.manifests import HOSTNAME, ZONE

ALIBABA = Path(__file__).parents[3] / "shared" / "data" / "alibaba-gpu-2023"
GPU = "nvidia.com/gpu"


def _rows(name):
    with (ALIBABA / name).open() as file:
        return list(csv.DictReader(file))


def alibaba():
    """Alibaba's cluster-trace-gpu-v2023, with whole GPUs and no departures."""
    nodes = [
        make.node(
            row["sn"],
            f"{row['cpu_milli']}m",
            f"{row['memory_mib']}Mi",
            labels={f"{GPU}.product": row["model"]} if row["model"] else None,
            offers={GPU: row["gpu"]} if row["gpu"] != "0" else None,
        )
        for row in _rows("openb_node_list_all_node.csv")
    ]
    pods = [
        make.pod(
            row["name"],
            f"{row['cpu_milli']}m",
            f"{row['memory_mib']}Mi",
            asks={GPU: row["num_gpu"]} if row["num_gpu"] != "0" else None,
        )
        for row in _rows("openb_pod_list_default.csv")
    ]
    return nodes, pods


def _nodes(count, dice):
    sizes = (("16", "64Gi"), ("32", "128Gi"), ("64", "256Gi"))
    return [make.node(f"node-{index:04}", *dice.choice(sizes), zone=f"zone-{index % 5}") for index in range(count)]


def _size(dice):
    return dice.choice(("100m", "250m", "500m", "1", "2")), dice.choice(("256Mi", "512Mi", "1Gi", "4Gi"))


def _rules(labels):
    constraints = [make.spread(ZONE, labels), make.spread(HOSTNAME, labels, hard=False)]
    return {"topologySpreadConstraints": constraints, "affinity": make.apart(HOSTNAME, labels)}


def constrained(nodes=1500, pods=8000):
    """Every pod has a hard and a soft spread constraint and required anti-affinity, among 200 interleaved apps."""
    dice = random.Random(1)
    apps = [({"app": f"app-{index}"}, _size(dice)) for index in range(200)]
    chosen = (dice.choice(apps) for _ in range(pods))
    return _nodes(nodes, dice), [
        make.pod(f"pod-{index:06}", *size, labels=labels, **_rules(labels))
        for index, (labels, size) in enumerate(chosen)
    ]


def distinct(nodes=1500, pods=8000):
    """No two pods have the same CPU, memory or labels."""
    dice = random.Random(2)
    cpus = dice.sample(range(50, 50 + pods), pods)
    return _nodes(nodes, dice), [
        make.pod(f"pod-{index:06}", f"{cpu}m", f"{100 + index}Mi", labels={"job": str(index)})
        for index, cpu in enumerate(cpus)
    ]


def large(nodes, pods):
    """ReplicaSets of 50 pods, shuffled. A fifth are constrained as above, and the rest get the default spreading."""
    dice = random.Random(3)
    objects, pending = _nodes(nodes, dice), []
    for index in range(pods // 50):
        name, (cpu, memory) = f"app-{index}", _size(dice)
        fields = {"cpu": cpu, "memory": memory, "labels": {"app": name}} | (
            _rules({"app": name}) if index % 5 == 0 else {}
        )
        objects.append(make.workload("ReplicaSet", name, 50, **fields))
        pending += [make.pod(f"{name}-{replica}", owner=("ReplicaSet", name), **fields) for replica in range(50)]
    dice.shuffle(pending)
    return objects, pending
