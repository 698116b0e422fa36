"""Against the real API server and kube-scheduler. `make bench` runs the same comparison on many more clusters."""

import json

import pytest

from benchmarks.scheduling import manifests as make
from benchmarks.scheduling.agreement import compare, coverage
from benchmarks.scheduling.generator import FOUNDATION, Case, generate
from benchmarks.scheduling.manifests import HOSTNAME, PREFERRED, ZONE, node, pod
from benchmarks.scheduling.scale import PROBES
from tests.programs import TRIMTAB, run
from trimtab import scheduling

OWN = {"app": "probe"}


@pytest.mark.parametrize("seed", [0, 1, 5, 6])
async def test_generated_clusters(real, seed):
    judgements, differences = await compare(real, generate(seed, 80))
    assert differences == []
    seen = coverage(judgements.values())
    assert min(seen["placed"], seen["pending"], seen["preempting"], seen["plugin scores"]) > 0


async def test_rare_messages(real):
    unparsable = {"weight": 1, "preference": {"matchExpressions": [{"key": "k", "operator": "Gt", "values": ["x"]}]}}
    ephemeral = {"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": make.claim("c", "none")["spec"]}}}
    pending = [
        pod("bound", affinity={"nodeAffinity": {PREFERRED: [unparsable]}}),
        pod("ephemeral", volumes=[ephemeral]),
    ]
    judgements, differences = await compare(
        real, Case(make.configuration(), [*FOUNDATION, node("a"), node("b")], pending)
    )
    assert differences == []
    assert all(each.message for each in judgements.values())


async def test_a_cluster_without_nodes(real):
    judgements, differences = await compare(real, Case(make.configuration(), FOUNDATION, [pod("p")]))
    assert (judgements["default/p"].message, differences) == ("no nodes available to schedule pods", [])


async def test_the_window_over_a_large_cluster(real):
    nodes = [node(f"n{n:03}", "1" if n % 7 == 0 else "4", zone=f"z{n % 5 % 3}") for n in range(160)]
    configuration = make.configuration(percentageOfNodesToScore=0, parallelism=1)
    judgements, differences = await compare(
        real, Case(configuration, FOUNDATION + nodes, [pod(f"p{n}", "2") for n in range(6)])
    )
    assert differences == []
    assert {len(each.totals) for each in judgements.values()} == {100}


SMALL = [
    *(node(f"n{n}", cpu, "6Gi", zone=zone) for n, (cpu, zone) in enumerate(zip("245383", "aabbcc", strict=True))),
    node("tainted", zone="a", taints=[{"key": "k", "effect": "NoSchedule"}]),
    pod("old", "1300m", nodeName="n2", labels=OWN),
]
RULES = PROBES | {
    "even over nodes": {"topologySpreadConstraints": [make.spread(HOSTNAME, OWN, 2, nodeTaintsPolicy="Honor")]}
}


@pytest.mark.parametrize("rules", RULES.values(), ids=list(RULES))
async def test_fit_counts_what_the_real_scheduler_places(real, tmp_path, rules):
    (tmp_path / "cluster.json").write_text(json.dumps(FOUNDATION + SMALL))
    (tmp_path / "probe.json").write_text(json.dumps(pod("probe", "700m", "1Gi", labels=OWN, **rules)))
    found = scheduling.fit(scheduling.load(tmp_path / "cluster.json"), tmp_path / "probe.json")
    await real.create(SMALL)
    async with real.scheduler(make.configuration()):
        placed = 0
        while (await real.judge(pod(f"probe-{placed}", "700m", "1Gi", labels=OWN, **rules))).node:
            placed += 1
    assert found.replicas == placed > 0


async def test_the_live_cluster_and_its_dumps_give_one_answer(real, tmp_path):
    rule = [make.spread(ZONE, OWN)]
    await real.create(
        [*SMALL, make.workload("Deployment", "probe", 3, cpu="1", topologySpreadConstraints=rule), pod("giant", "9")]
    )
    kubeconfig = f"--kubeconfig={real.plane.kubeconfig}"
    kubectl = real.plane.bin / "kubectl", kubeconfig, f"--cache-dir={tmp_path}", "get", "-A"
    kinds = "nodes,namespaces,priorityclasses,deployments,pods"
    trimtab = *TRIMTAB, "simulate", "--scores", "-o", "json"
    before = await run(*kubectl, kinds, "-o", "json")

    live = json.loads(await run(*trimtab, kubeconfig))["pods"]
    assert [each["node"] is not None for each in live] == [True, True, True, False]
    for form in ("yaml", "json"):
        (tmp_path / "dump").write_text(dump := await run(*kubectl, kinds, "-o", form, "--show-managed-fields"))
        assert "managedFields" in dump
        assert json.loads(await run(*trimtab, tmp_path / "dump"))["pods"] == live
    assert await run(*kubectl, kinds, "-o", "json") == before
