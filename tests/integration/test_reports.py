"""What an SLA says, and what it leaves behind."""

import re
from functools import partial

from tests.waiting import eventually, throughout
from trimtab.api.catalogue import WATCHED
from trimtab.api.kinds import POD, POD_SCALE, SERVICE, SLA
from trimtab.api.meta import Key
from trimtab.api.sla import SUBJECT_TO_LABEL
from trimtab.bus.connection import BusSettings
from trimtab_cli.status import read_status


async def label(site, name="web"):
    return (await site.kube.get(SERVICE, Key(site.name, name))).metadata.labels.get(SUBJECT_TO_LABEL)


async def test_the_example_is_served_and_kubectl_shows_it(site):
    await site.kubectl("apply", "--filename=examples/checkout.yaml")
    await site.kubectl("wait", "sla/checkout", "--for=condition=TargetMet", "--timeout=90s")
    await eventually(partial(site.status, "checkout"), lambda status: status.pods == 2 and status.cpu != "1")
    header, row = (await site.kubectl("get", "sla")).splitlines()
    shown = {cell[0].strip(): row[cell.start() : cell.end()].strip() for cell in re.finditer(r"\S+ *", header)}
    assert " ".join(shown) == "NAME TARGET OBSERVED MET PODS DESIRED CPU RECOMMENDED BINDING READY STATE AGE"
    steady = {"TARGET": "200ms", "PODS": "2", "DESIRED": "", "READY": "True", "STATE": "Active"}
    assert (shown | steady, shown["MET"] in ("True", "False")) == (shown, True)
    assert (await eventually(partial(site.kubectl, "top", "pods"))).count("checkout-") == 2


async def test_pod_scales_and_the_label_come_and_go(site):
    workload = await site.deploy(replicas=2, cpu="300m", rate=200, maxResources={"cpu": "600m"}, survive="Zone")
    scales = partial(site.kube.list, POD_SCALE, site.name)
    found = await eventually(scales, lambda found: [each.status.actual["cpu"] for each in found] == ["600m"] * 2)
    assert [each.key.name for each in found] == [f"pod-{pod.key.name}" for pod in await site.pods()]
    assert (await label(site), len(await site.events("Synced"))) == ("web", 1)
    assert "spec.survive" in (await site.condition("UnsupportedFields", "Ignored")).message

    await site.kube.request("DELETE", POD_SCALE.path(*found[0].key))
    await site.kube.request("DELETE", POD.path(site.name, found[1].spec.pod))
    await eventually(
        scales,
        lambda now: len(now) == 2 and {each.key for each in now} & {each.key for each in found} == {found[0].key},
    )

    await site.edit(service={"selector": {"matchLabels": {"app": "another"}}})
    await site.condition("Ready", "NoServices")
    await eventually(scales, lambda found: not found)
    await eventually(partial(label, site), lambda value: value is None)

    await site.apply(workload.sla())
    await eventually(scales)
    await site.kube.request("DELETE", SLA.path(site.name, "web"))
    await eventually(scales, lambda found: not found)
    await eventually(partial(label, site), lambda value: value is None)


async def test_an_invalid_sla_names_the_field_and_the_others_go_on(site):
    await site.deploy("broken", cpu="300m", metric={"responseTime": "200ms"})
    await site.deploy(cpu="300m")
    assert (await site.condition("Stalled", "InvalidSpec", "broken")).message.startswith(
        "spec.metric.responseTime: '200ms'"
    )
    await eventually(site.cpu, lambda cpu: cpu > 600)
    assert await site.cpu("broken") == 300

    await site.edit("broken", metric={"responseTime": "200m"})
    await site.condition("Ready", "Active", "broken")
    assert "Stalled" not in {condition.type for condition in (await site.status("broken")).conditions}


async def test_an_sla_too_large_for_the_bus_says_so(site):
    huge = {"key": "app", "operator": "In", "values": [f"value-{number:050}" for number in range(10_000)]}
    await site.apply(site.workload(service={"container": "api", "selector": {"matchExpressions": [huge]}}).sla())
    assert "larger than 512 KiB" in (await site.condition("Stalled", "InvalidSpec")).message


async def test_the_older_sla_wins_and_the_newer_takes_over_when_it_goes(site):
    workload = await site.deploy("a", minResources={"cpu": 1}, maxResources={"cpu": 1})
    newer = workload.sla()
    newer["metadata"]["name"], newer["spec"]["maxResources"], newer["spec"]["minResources"] = "b" * 70, {}, {"cpu": 2}
    await site.apply(newer)
    assert " a " in (await site.condition("Conflict", "OlderAgreement", "b" * 70)).message
    assert await site.cpu("a") == 1000

    await site.kube.request("DELETE", SLA.path(site.name, "a"))
    await eventually(partial(site.cpu, "a"), lambda cpu: cpu == 2000)
    await eventually(partial(label, site, "a"), lambda value: len(value or "") == 63)


async def test_a_best_effort_pod_is_reported_once_and_left_alone(site):
    await site.deploy(resources={}, rate=100, defaultResources={"cpu": "250m"})
    assert "BestEffort" in (await site.condition("Stalled", "NotResizable")).message
    await eventually(partial(site.events, "Unsupported QOS"))
    await throughout(2, partial(site.events, "Unsupported QOS"), lambda events: len(events) == 1)
    assert not site.resizes()


async def test_stands_down_for_an_hpa_on_utilisation_until_it_is_deleted(site):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    await site.add(
        "autoscaling/v2", "HorizontalPodAutoscaler", "rival", spec={"scaleTargetRef": target, "maxReplicas": 1}
    )
    await site.deploy(cpu="300m")
    assert "HorizontalPodAutoscaler rival" in (await site.condition("Conflict", "RivalAutoscaler")).message
    await eventually(site.status, lambda status: status.recommended_cpu != "300m")
    assert not site.resizes()

    await site.kubectl("delete", "hpa", "rival")
    await eventually(site.cpu, lambda cpu: cpu > 600)


async def test_status_shows_every_replica_and_the_cache(site):
    settings = BusSettings(nats_url=site.sandbox.describe().nats)
    expected = [[len(WATCHED) // 2, (len(WATCHED) + 1) // 2], *[[32, 32]] * 5]
    found = await eventually(
        partial(read_status, settings),
        lambda found: [sorted(each.partitions for each in service.replicas) for service in found.services] == expected,
    )
    assert found.healthy
    assert {kind.kind for kind in found.cache if kind.state != "Current"} <= {"VerticalPodAutoscaler", "PodProbeMarker"}
