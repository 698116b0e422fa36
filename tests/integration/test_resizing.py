"""The loop, from a pod's load to its size."""

import asyncio
from functools import partial

from tests.waiting import eventually, steady, throughout
from trimtab.api.kinds import POD
from trimtab.api.meta import find_condition
from trimtab.api.quantity import units
from trimtab.api.size import Amount
from trimtab_sandbox.workload import guaranteed


async def test_a_pod_grows_and_shrinks_with_its_load_and_then_nothing_is_written(site):
    await site.deploy(rate=35)
    await site.condition("TargetMet", "OnTarget")

    await site.set_load(requests_per_second=105)
    await eventually(site.cpu, lambda cpu: cpu > 2100)
    await eventually(site.latency, lambda seconds: seconds < 0.2)

    await site.set_load(requests_per_second=20)
    await eventually(site.cpu, lambda cpu: cpu < 1600)
    await steady(lambda: len(site.writes()), 6)

    (pod,) = await site.pods()
    assert (pod.status.qos_class, pod.container_status("api").restart_count) == ("Guaranteed", 0)
    assert {write["responseStatus"]["code"] for write in site.resizes()} <= {200, 409}
    assert {write["user"]["username"] for write in site.resizes()} == {"system:serviceaccount:trimtab:trimtab-resizer"}


async def test_the_kosmos_laws_with_an_unmodified_kosmos_sidecar(site):
    for name, logic in (("fixed", "fixedGainControl"), ("adaptive", "adaptiveGainControl")):
        await site.deploy(name, cpu="300m", rate=20, load={"sidecar": "kosmos"}, recommenderLogic=logic)
    for name in ("fixed", "adaptive"):
        await eventually(partial(site.cpu, name), lambda cpu: cpu > 400)
    first_steps = {write["objectRef"]["name"][:5]: write["requestObject"] for write in reversed(site.resizes())}
    first_sizes = {step["spec"]["containers"][0]["resources"]["limits"]["cpu"] for step in first_steps.values()}
    assert first_sizes <= {"450m", "600m"}  # the law's largest step, or twice the limit if usage at that came first


async def test_burstable_pods_keep_their_ratio_or_their_limit_and_gain_none(site):
    burstable, bound = {"requests": {"cpu": "200m"}, "limits": {"cpu": "400m"}}, {"maxResources": {"cpu": "1300m"}}
    await site.deploy("ratio", resources=burstable, rate=100, **bound)
    await site.deploy("fixed", resources=burstable, rate=100, controlledValues="RequestsOnly")
    await site.deploy("open", resources={"requests": {"cpu": "200m"}}, rate=100, **bound)
    await site.deploy("small", resources=burstable, rate=0, minResources={"cpu": "300m"})
    expected = {"ratio": Amount(1300, 1300), "fixed": Amount(400, 400), "open": Amount(1300), "small": Amount(300, 600)}
    for name, amount in expected.items():
        await eventually(partial(site.size, name), lambda size, amount=amount: size.cpu == amount)
    await site.condition("TargetMet", "ContainerLimit", "fixed")


async def test_holds_and_says_so_when_a_dependency_slows(site):
    await site.deploy(rate=38, load={"metrics-window": "4s"})  # so that a late scrape still sees throughput dip
    await eventually(site.resizes)  # it grows for its own load, once it knows what a request costs
    before = await steady(lambda: len(site.resizes()), 5)
    await site.set_load(wait_per_request="1s")
    assert (await site.condition("TargetMet", "NotCPUBound")).status == "False"
    await throughout(3, site.resizes, lambda resizes: len(resizes) == before)


async def test_preview_reports_and_touches_no_pod_until_it_is_turned_on(site):
    await site.deploy(cpu="500m", rate=50, mode="Preview")
    await site.condition("Ready", "Preview")
    status = await eventually(site.status, lambda status: status.recommended_cpu != status.cpu)
    assert (status.cpu, [write for write in site.writes() if write["objectRef"]["resource"] == "pods"]) == ("500m", [])

    await site.edit(mode="Auto")
    await eventually(site.cpu, lambda cpu: cpu > 1000)


async def test_a_full_node_is_shared_within_its_pool_and_above_every_minimum(site):
    bystander = {"nodeName": site.name, "containers": [{"name": "app", "image": "x", "resources": guaranteed("400m")}]}
    await site.add("v1", "Pod", "bystander", spec=bystander)
    proxied = [
        {"name": "api", "image": "x", "resources": guaranteed("800m")},
        {"name": "proxy", "image": "x", "resources": guaranteed("100m")},
    ]
    await site.deploy("small", cpu="1500m", rate=40, minResources={"cpu": "900m"})
    await site.deploy("large", rate=30, pod={"containers": proxied})
    await site.deploy("other", cpu="1200m", rate=30)
    seen = []

    async def watch():
        async for event in site.kube.watch(POD, site.name, (await site.pods())[0].metadata.resource_version, 120):
            seen.append(bytes(event.object))  # noqa: PERF401 - it is read while it grows

    watching = asyncio.create_task(watch())
    for name, rate in (("large", 400), ("other", 900), ("large", 10)):
        await site.set_load(name, requests_per_second=rate)
        if rate > 10:
            await site.condition("TargetMet", "NodeFull", name)
    await eventually(partial(site.cpu, "other"), lambda cpu: cpu > 1500)
    watching.cancel()

    requests = {"small": 1500, "large": 800, "other": 1200}
    for write in (write for write in site.resizes() if write["responseStatus"]["code"] == 200):
        resources = write["requestObject"]["spec"]["containers"][0]["resources"]
        requests[write["objectRef"]["name"][:5]] = units("cpu", resources["requests"]["cpu"])
        assert sum(requests.values()) <= 4000 - 400 - 100
        assert requests["small"] >= 900
    assert seen
    assert not any(b"PodResizePending" in version for version in seen)
    assert (await site.status("other")).shortfall != "0"


async def test_a_deferred_request_that_is_not_needed_is_taken_back(site):
    await site.deploy("neighbour", cpu="3", minResources={"cpu": 3})
    workload = site.workload(cpu="500m", rate=15, minResources={"cpu": "500m"})
    await site.apply(workload.deployment(), workload.service())
    (pod,) = await eventually(partial(site.pods, "web"), lambda pods: pods and pods[0].running)
    await site.kube.patch(
        POD, pod.key, {"spec": {"containers": [{"name": "api", "resources": guaranteed("1500m")}]}}, "resize"
    )

    async def pending():
        return find_condition((await site.pods("web"))[0].status.conditions, "PodResizePending")

    assert (await eventually(pending)).reason == "Deferred"
    await site.apply(workload.sla())
    await eventually(pending, lambda condition: condition is None)
    assert (await site.pods("web"))[0].container("api").resources.size.cpu.request == 500


async def test_a_native_sidecar_is_resized(site):
    init = [{"name": "api", "image": "x", "restartPolicy": "Always", "resources": guaranteed("200m")}]
    await site.deploy(
        pod={"initContainers": init, "containers": [{"name": "main", "image": "x", "resources": guaranteed("1")}]}
    )
    await eventually(site.cpu, lambda cpu: cpu > 600)
    assert (await site.pods())[0].applied_size("main").cpu.request == 1000


async def test_a_pod_is_not_shrunk_before_it_is_ready(site):
    await site.deploy(
        cpu="2",
        rate=1,
        pod={"readinessGates": [{"conditionType": "example.com/warm"}]},
        recommenderLogic="fixedGainControl",
    )
    await eventually(site.status, lambda status: status.binding == "Starting")
    await throughout(2, site.cpu, lambda cpu: cpu == 2000)
    (pod,) = await site.pods()
    await site.kube.patch(
        POD, pod.key, {"status": {"conditions": [{"type": "example.com/warm", "status": "True"}]}}, "status"
    )
    await eventually(site.cpu, lambda cpu: cpu < 2000)


async def test_memory_is_not_lowered_under_its_usage_and_cpu_goes_on(site):
    options = {"resources": guaranteed("500m", "512Mi"), "rate": 50, "maxResources": {"memory": "128Mi"}}
    await site.deploy(load={"memory-usage": "200Mi"}, **options)
    can_lower = await site.lowers_memory_limits()
    await eventually(
        partial(site.condition, "MemoryBoundUnmet", "MemoryUnchanged"),
        lambda unmet: ("128Mi" if can_lower else "1.33") in unmet.message,
    )
    assert (await eventually(site.size, lambda size: size.cpu.request > 1000)).memory.limit == 512 * 2**20

    await site.set_load(memory_usage="64Mi")
    if can_lower:
        await eventually(site.size, lambda size: size.memory.limit == 128 * 2**20)
    else:
        await site.set_load(requests_per_second=110)
        await eventually(site.cpu, lambda cpu: cpu > 2200)
    assert {write["responseStatus"]["code"] for write in site.resizes()} <= {200, 409}


async def test_one_trace_links_a_sample_to_its_patch(site, collector):
    await site.deploy(cpu="300m")

    def chain():
        spans = (
            span for span in list(collector.spans.values()) if span.attributes.get("k8s.namespace.name") == site.name
        )
        return next(map(collector.ancestry, spans), [])

    spans = await eventually(chain, lambda spans: len(spans) == 4)
    assert [(span.service.removeprefix("trimtab-"), span.name) for span in spans] == [
        ("collector", "sample"),
        ("recommender", "propose"),
        ("contention", "grant"),
        ("resizer", "resize"),
    ]
    assert len({span.trace_id for span in spans}) == 1
    assert spans[0].events[0]["pod"] == str((await site.pods())[0].key)
    assert any(line["traceId"] == spans[0].trace_id.hex() for log in site.logged("resizer", site.name) for line in log)


async def test_utilisation_as_the_target_memory_after_its_peak_and_a_new_pod_at_its_siblings_size(site):
    gate = {"readinessGates": [{"conditionType": "example.com/warm"}]}
    workload = await site.deploy(cpu="500m", pod=gate, load={"memory-usage": "125Mi"}, metric={"cpuUtilization": 40})
    (first,) = await site.pods()
    warm = {"status": {"conditions": [{"type": "example.com/warm", "status": "True"}]}}
    await site.kube.patch(POD, first.key, warm, "status")
    await eventually(site.size, lambda size: size.cpu.request >= 1500 and size.memory.limit == 150 * 2**20)
    await site.condition("TargetMet", "OnTarget")
    assert (await site.status()).target == "40%"

    workload.replicas = 2
    await site.apply(workload.deployment())

    async def unready_size():
        return next((pod.applied_size("api") for pod in await site.pods() if not pod.ready_since), None)

    await eventually(unready_size, lambda size: size and size.cpu.request >= 1500 and size.memory.limit == 150 * 2**20)
