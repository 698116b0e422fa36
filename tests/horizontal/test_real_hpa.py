"""Our Reactive count beside that of the HPA controller in kube-controller-manager, on the same pods and metrics."""

from functools import partial

from tests.horizontal.stage import scenario, soon, target
from tests.unit.horizontal.specs import external, of_service, per_pod, reactive, resource
from tests.waiting import steady
from trimtab.api import quantity
from trimtab.api.horizontal.kinds import PORTRAIT
from trimtab.api.kinds import HPA
from trimtab.api.meta import find_condition
from trimtab_sandbox.workload import CONTAINER

AT_ONCE = {"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 1000, "periodSeconds": 1}]}
BUSY = {"cpu": "200m", "load": {"requests-per-second": "32.2"}}  # each of 4 pods uses 161m

# The metrics, the workload, values by pod, values by Service, and the count.
CASES = {
    "Resource, cpu utilisation": ([resource(averageUtilization=50)], BUSY, (), {}, 7),
    "Resource, in the band": ([resource(averageUtilization=75)], BUSY, (), {}, 4),
    "Resource, memory average": ([resource("memory", averageValue="80Mi")], {}, (), {}, 2),
    "ContainerResource, cpu average": ([resource(container=CONTAINER, averageValue="130m")], BUSY, (), {}, 5),
    "ContainerResource, utilisation": ([resource("memory", CONTAINER, averageUtilization=20)], {}, (), {}, 5),
    "Pods": ([per_pod("load", averageValue="500m")], {}, ("800m",) * 4, {}, 7),
    "Pods, a ratio of 1.1": ([per_pod("load", averageValue="10")], {}, (11,) * 4, {}, 4),
    "Pods, one missing": ([per_pod("load", averageValue="500m")], {}, ("100m",) * 3, {}, 2),
    "Pods, one pending": ([per_pod("load", averageValue="500m")], {"cpu": "1200m", "running": 3}, ("900m",) * 3, {}, 6),
    "Pods, two pending": ([per_pod("load", averageValue="500m")], {"cpu": "2", "running": 2}, ("800m",) * 2, {}, 4),
    "Object, value": ([of_service("load", value="200")], {}, (), {"web": 300}, 6),
    "Object, average": ([of_service("load", averageValue="200")], {}, (), {"web": 450}, 3),
    "External, value": ([external("load", value="1k")], {}, (), {"web": 700, "more": 550}, 5),
    "External, average": ([external("load", averageValue="100")], {}, (), {"web": 700, "more": 550}, 13),
    "External, with a selector": (
        [external("load", {"service": "more"}, averageValue="100")],
        {},
        (),
        {"web": 700, "more": 550},
        6,
    ),
    "one fails and the other rises": (
        [external("absent", value="1"), of_service("load", value="4")],
        {},
        (),
        {"web": 7},
        7,
    ),
}


async def until_usage_shows_the_load(stage):
    """A window that began before the load reads low, and a count from it can stand for several seconds."""

    async def millicores():
        found = await stage.raw(f"/apis/metrics.k8s.io/v1beta1/namespaces/{stage.name}/pods")
        return [1000 * quantity.parse(pod["containers"][0]["usage"]["cpu"]) for pod in found["items"]]

    await soon(millicores, lambda used: len(used) == 4 and all(160 <= each <= 162 for each in used))


async def our_count(stage):
    """Once it has stopped moving."""

    async def count():
        status = (await stage.get(PORTRAIT)).status
        generated = find_condition(status.conditions, "PortraitGenerated")
        assert generated
        assert generated.status == "True", generated.message
        return status.portrait_data.static.replicas

    await soon(count)
    return await steady(count, 4, within=90)


async def their_count(stage, metrics):
    """Its first decision. The next would be on a workload that it has changed."""
    spec = {
        "scaleTargetRef": target(),
        "maxReplicas": 100,
        "metrics": metrics,
        "behavior": {"scaleUp": AT_ONCE, "scaleDown": AT_ONCE},
    }
    await stage.add(HPA.api_version, HPA.name, "web", spec=spec)
    status = (await soon(partial(stage.raw, HPA.path(*stage.key())), lambda hpa: hpa["status"].get("desiredReplicas")))[
        "status"
    ]
    if "lastScaleTime" not in status:
        return status["desiredReplicas"]
    first, *_ = await soon(partial(stage.events, "SuccessfulRescale"))
    return int(first.removeprefix("New size: ").partition(";")[0])


@scenario(cases=CASES)
async def test_the_counts_agree(stage, metrics, workload, by_pod, by_service, expected):
    await stage.start(4, gate=False, **workload | {"load": {}})
    await stage.set_load(**workload.get("load", {}))  # only now, or the first pod would have a backlog to work off
    await stage.add("v1", "Service", "more", spec={"ports": [{"port": 80}]})
    for name, value in zip(await stage.states(), by_pod, strict=False):
        await stage.set_metric("load", value, pod=name)
    for name, value in by_service.items():
        await stage.set_metric("load", value, service=name)
    if workload is BUSY:
        await until_usage_shows_the_load(stage)
    await stage.portrait(reactive(*metrics))
    assert (await our_count(stage), await their_count(stage, metrics)) == (expected, expected)


@scenario(namespace="prom-usage")
async def test_usage_from_prometheus_gives_the_same_count(stage):
    await stage.start(4, gate=False)
    # Memory, since a rate of CPU wavers with the moment of each scrape.
    metrics = [resource("memory", averageUtilization=10)]
    await stage.portrait(reactive(*metrics))
    assert (await our_count(stage), await their_count(stage, metrics)) == (10, 10)
