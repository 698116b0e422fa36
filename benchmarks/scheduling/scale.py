"""Time and memory at Kubernetes' limit of 150,000 pods on 5,000 nodes and at a tenth, and `fit` on the result.

Run: python -m benchmarks.scheduling.scale
"""

import gc
import json
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.scheduling import loads, process
from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.manifests import HOSTNAME, ZONE
from trimtab import scheduling

_OWN = {"app": "probe"}
PROBES = {
    "requests alone": {},
    "one a node": {"affinity": make.apart(HOSTNAME, _OWN)},
    "even over zones": {"topologySpreadConstraints": [make.spread(ZONE, _OWN)]},
    "even over zones, one a node": {
        "topologySpreadConstraints": [make.spread(ZONE, _OWN)],
        "affinity": make.apart(HOSTNAME, _OWN),
    },
    "even over zones and nodes": {"topologySpreadConstraints": [make.spread(ZONE, _OWN), make.spread(HOSTNAME, _OWN)]},
}
# The order of placement can change this count, so each replica is placed.
ONE_BY_ONE = {
    "even over zones, skew 2 over nodes": {
        "topologySpreadConstraints": [make.spread(ZONE, _OWN), make.spread(HOSTNAME, _OWN, 2)]
    }
}


def time_fit(cluster, directory):
    for name, rules in (PROBES | ONE_BY_ONE).items():
        path = directory / "probe.json"
        path.write_text(json.dumps(make.workload("Deployment", "probe", cpu="500m", memory="1Gi", **rules)))
        times = []
        for _ in range(5 if name in PROBES else 1):
            start = time.perf_counter()
            found = scheduling.fit(cluster, path)
            times.append(1000 * (time.perf_counter() - start))
        figures = f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
        print(f"  fit, {name}: {found.replicas:,} replicas; {figures}", flush=True)


def main(directory, launcher):
    for nodes, pods in (500, 15_000), (5000, 150_000):
        objects, pending = loads.large(nodes, pods)
        path = process.save([*objects, *pending], directory / "cluster.json")
        run = launcher.submit(process.simulate, path).result()
        figures = f"{run.seconds:.1f} s, {run.peak_bytes / 1e6:,.0f} MB at the peak, placed {run.placed:,}"
        print(f"{pods:,} pods on {nodes:,} nodes: {figures}", flush=True)
    homes = {pod["pod"]: pod["node"] for pod in run.pods}
    for pod in pending:
        pod["spec"]["nodeName"] = homes[f"default/{pod['metadata']['name']}"]
    cluster = scheduling.load(process.save([*objects, *pending], path))
    gc.freeze()  # as the commands do once a cluster is read
    time_fit(cluster, directory)


if __name__ == "__main__":
    # A child's peak memory starts from its parent's, so a small process launches it.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        main(Path(scratch), pool)
