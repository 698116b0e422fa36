"""Compares every verdict with the real kube-scheduler's. The real one leads, and ours follows its placements.

Run: python -m benchmarks.scheduling.agreement [--clusters 40] [--pods 130] [--first-seed 0]
"""

import argparse
import asyncio
import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.scheduling import oracle
from benchmarks.scheduling.generator import generate
from trimtab import scheduling


async def compare(real, case):
    """The real judgements by pod, and a line for each way in which ours differ."""
    await real.create(case.objects)
    try:
        async with real.scheduler(case.configuration):
            judgements = {oracle.key_of(pod): await real.judge(pod) for pod in case.pending}
    finally:
        await real.clear()
    path = real.plane.directory / "case.json"
    path.write_text(json.dumps([case.configuration, *case.objects, *case.pending]))
    leads = {pod: each.node or each.nominated for pod, each in judgements.items()}
    outcomes = scheduling.simulate(scheduling.load(path), scores=True, follow=leads).pods
    return judgements, [line for ours in outcomes for line in _differences(judgements[ours.pod], ours)]


def _differences(real, ours):
    pairs = {
        "node": (real.node, ours.node),  # ours takes the real one's choice only if that is among its best
        "feasible": (sorted(real.totals) or [real.node] * bool(real.node), sorted(ours.explanation.feasible)),
        "totals": (real.totals, ours.explanation.totals),
        "message": (real.message, ours.message),
        "nominated": (real.nominated, ours.nominated),
        "victims": (sorted(real.victims), sorted(ours.victims)),
    }
    for node in real.scores.keys() | ours.explanation.scores.keys():
        pairs[f"scores on {node}"] = real.scores.get(node), ours.explanation.scores.get(node)
    return [f"{ours.pod}: {name}: real {one}, ours {other}" for name, (one, other) in pairs.items() if one != other]


def coverage(judgements):
    """What the real scheduler was seen to do, so that agreement cannot be empty."""
    seen = Counter()
    for each in judgements:
        seen["placed" if each.node else "preempting" if each.nominated else "pending"] += 1
        seen["victims"] += len(each.victims)
        seen["plugin scores"] += sum(map(len, each.scores.values()))
        if each.message:
            listed = re.split(r"\. |\.$", each.message.partition(": ")[2])[0]
            seen.update({re.sub(r'^\d+ |"[^"]*" ?', "", reason).strip() for reason in listed.split(", ")})
    return seen


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("--clusters", 40), ("--pods", 130), ("--first-seed", 0):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    seen, differences = Counter(), 0
    with tempfile.TemporaryDirectory() as directory:
        async with oracle.running(Path(directory)) as real:
            for seed in range(options.first_seed, options.first_seed + options.clusters):
                judgements, lines = await compare(real, generate(seed, options.pods))
                print(
                    f"seed {seed}: {len(judgements)} pods, {len(lines)} differences", *lines[:4], sep="\n  ", flush=True
                )
                seen += coverage(judgements.values())
                differences += len(lines)
    print(*(f"{count:>9,}  {name}" for name, count in seen.most_common()), sep="\n")
    print(f"{options.clusters * options.pods:,} pods on {options.clusters} clusters: {differences} differences")
    sys.exit(bool(differences))


if __name__ == "__main__":
    asyncio.run(main())
