"""Compares what `drain` says of each pod with the answer of the real eviction API.

No controller runs, so each budget has the status that was generated for it, including stale and odd ones.
Run: python -m benchmarks.scheduling.evictions [--cases 500]
"""

import argparse
import asyncio
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.scheduling import oracle
from benchmarks.scheduling.manifests import KINDS, manifest, node, pod
from trimtab import scheduling
from trimtab.kube.client import ApiError

AT_ONCE = 8


def generate(seed):
    """Pods of one node and budgets over them. Cases share a namespace, and a label keeps them apart."""
    dice, case = random.Random(seed), {"case": str(seed)}

    def some_pod(number):
        phase = dice.choice(("Running",) * 6 + ("Pending", "Unknown"))
        ready = dice.choice(("True", "True", "True", "False", "Unknown"))
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": ready}]}
        return pod(f"p{seed}-{number}", labels=case | {"app": dice.choice("xy")}, nodeName="a", status=status)

    def some_budget(number):
        expected = dice.randint(1, 5)
        healthy, desired = dice.randint(0, expected), dice.randint(0, expected)
        spec = {
            "minAvailable": desired,
            "selector": {"matchLabels": case | dice.choice(({}, {"app": "x"}, {"app": "y"}))},
        }
        if policy := dice.choice((None, "IfHealthyBudget", "AlwaysAllow")):
            spec["unhealthyPodEvictionPolicy"] = policy
        status = {
            "expectedPods": expected,
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "disruptionsAllowed": max(healthy - desired, 0),
            "observedGeneration": int(dice.random() < 0.9),
        }
        budget = manifest("PodDisruptionBudget", f"b{seed}-{number}", "default", spec=spec, status=status)
        budget["metadata"]["generation"] = 1
        return budget

    return [*map(some_pod, range(dice.randint(1, 4))), *map(some_budget, range(dice.choice((0, 1, 1, 1, 1, 2))))]


async def evict(kube, key):
    namespace, name = key.split("/")
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": namespace}}
    try:
        await kube.request("POST", KINDS["Pod"].path(namespace, name, "eviction"), body)
    except ApiError as error:
        return error.code
    return 201


def expected_code(move):
    if move.eviction == "allowed":
        return 201
    return 500 if "more than one" in move.notes[0] else 429


async def compare(real, seed, folder):
    """Our code and the real one, for each pod."""
    objects, path = generate(seed), folder / f"{seed}.json"
    path.write_text(json.dumps([node("a"), node("b"), *objects]))
    moves = scheduling.drain(scheduling.load(path), ["a"]).moves
    assert len(moves) == sum(each["kind"] == "Pod" for each in objects)
    await real.create(objects, at_once=1)
    codes = {move.pod: (expected_code(move), await evict(real.kube, move.pod)) for move in moves}
    for budget in (each for each in objects if each["kind"] != "Pod"):  # every eviction lists them all
        await real.kube.request("DELETE", oracle.path_of(budget))
    return codes


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500)
    cases, codes = parser.parse_args().cases, {}
    with tempfile.TemporaryDirectory() as directory:
        async with oracle.running(Path(directory)) as real:
            seeds = iter(range(cases))

            async def work():
                for seed in seeds:
                    codes.update(await compare(real, seed, Path(directory)))

            await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    differences = [f"{key}: ours {ours}, real {theirs}" for key, (ours, theirs) in codes.items() if ours != theirs]
    print(*differences[:20], f"answers: {dict(Counter(theirs for _, theirs in codes.values()))}", sep="\n")
    print(f"{len(codes):,} evictions in {cases} cases: {len(differences)} differences")
    sys.exit(bool(differences))


if __name__ == "__main__":
    asyncio.run(main())
