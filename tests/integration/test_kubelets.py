"""Resizes that are refused, reported oddly or never finished. Each test's workloads play side by side."""

from functools import partial

from tests.integration.test_admission import dry_run
from tests.waiting import eventually
from trimtab.api.kinds import NODE
from trimtab.api.meta import find_condition
from trimtab.api.size import Amount
from trimtab_sandbox import manifests
from trimtab_sandbox.nodes.traits import ANNOTATION
from trimtab_sandbox.workload import guaranteed

MI = 2**20
BURSTABLE = {"requests": {"cpu": "500m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}}
NEARLY_FULL = {"memory-usage": "121Mi"}  # so the request of 128Mi is to grow


async def deploy_on(site, trait, **options):
    """A workload named after the trait, on a node of its own that has it."""
    node = manifests.node(f"{site.name}-{trait}")
    node["metadata"]["annotations"] = {ANNOTATION: trait}
    node.setdefault("spec", {})["unschedulable"] = True  # it outlasts the test, and no other test's pod may land on it
    await site.kube.create(NODE, "", node)
    await site.deploy(trait, pod={"nodeName": node["metadata"]["name"]}, **options)


async def says(site, name, type_, words):
    def has_them(status):
        return words in getattr(find_condition(status.conditions, type_), "message", "")

    return await eventually(partial(site.status, name), has_them)


async def forbid(site, expression, message):
    """An admission policy on this namespace's resizes, in force when this returns."""
    admission = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/resize"]}
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.name}}}
    checks = [{"expression": f"!({expression})", "message": message}]
    policy = {"matchConstraints": {"resourceRules": [rule], **here}, "validations": checks}
    binding = {"policyName": site.name, "validationActions": ["Deny"]}
    await site.apply(
        manifests.manifest(admission, "ValidatingAdmissionPolicy", site.name, spec=policy),
        manifests.manifest(admission, "ValidatingAdmissionPolicyBinding", site.name, spec=binding),
    )


async def test_what_a_kubelet_refuses_does_not_hold_up_the_other_resource(site):
    await deploy_on(site, "swap", resources=BURSTABLE, rate=50, load=NEARLY_FULL)
    await deploy_on(site, "static-memory", resources=guaranteed("500m", "128Mi"), rate=50, load=NEARLY_FULL)

    await says(site, "swap", "MemoryBoundUnmet", "containers with swap")
    size = await eventually(partial(site.size, "swap"), lambda size: size.cpu.request > 1000)
    assert size.memory.request == 128 * MI
    assert any("containers with swap" in each for each in await site.events("ResizeRefused"))
    sent = [each["requestObject"]["spec"] for each in site.resizes() if each["responseStatus"]["code"] == 200]
    assert sum("memory" in str(each) for each in sent) <= 8  # for each pod: with the CPU, alone, and both taken back

    if not await site.lowers_memory_limits():  # a raised limit stays in the spec, and with it the refusal
        await says(site, "static-memory", "ResizeBlocked", "recreate the pod")
        return
    await says(site, "static-memory", "MemoryBoundUnmet", "static memory manager")
    await eventually(partial(site.size, "static-memory"), lambda size: size.cpu.request > 1000)

    await deploy_on(site, "static-cpu", resources=guaranteed("500m", "128Mi"), rate=400, load=NEARLY_FULL)
    await eventually(partial(site.size, "static-cpu"), lambda size: size.memory.limit > 128 * MI)
    assert "static cpu manager" in (await site.condition("TargetMet", "ResizeRefused", "static-cpu")).message
    assert await site.cpu("static-cpu") == 500


async def test_what_the_api_server_refuses_does_not_hold_up_the_other_resource(site):
    def requests(of):
        return f"{of}.spec.containers[0].resources.requests[object.metadata.labels.app]"

    await forbid(site, f"{requests('object')} != {requests('oldObject')}", "agreed with finance")
    options = {"resources": guaranteed("500m", "128Mi"), "rate": 50, "load": NEARLY_FULL, "mode": "Preview"}
    for name in ("cpu", "memory"):
        await site.deploy(name, **options)
    (pod,) = await site.pods("cpu")
    await eventually(partial(dry_run, site, pod, Amount(600, 600)), lambda refusal: "finance" in refusal)
    for name in ("cpu", "memory"):
        await site.edit(name, mode="Auto")

    await eventually(partial(site.cpu, "memory"), lambda cpu: cpu > 1000)
    await says(site, "memory", "MemoryBoundUnmet", "agreed with finance")
    await eventually(partial(site.size, "cpu"), lambda size: size.memory.limit > 128 * MI)
    assert "agreed with finance" in (await site.condition("TargetMet", "ResizeRefused", "cpu")).message
    assert ((await site.size("memory")).memory.limit, await site.cpu("cpu")) == (128 * MI, 500)


async def test_a_status_that_differs_from_the_spec_stops_nothing_and_a_resize_that_never_ends_is_reported(site):
    await deploy_on(site, "stuck", cpu="500m", rate=50)
    odd = ("no-cfs-quota", "nri")
    for name in odd:
        await deploy_on(site, name, cpu="500m", rate=0, minResources={"cpu": "730m"})
    for name in odd:
        (pod,) = await eventually(partial(site.pods, name), lambda pods: pods[0].applied_size("api").cpu.request == 730)
        assert pod.container_status("api").resources.size != pod.container("api").resources.size
        await site.set_load(name, requests_per_second=100)
    for name in odd:
        await eventually(partial(site.cpu, name), lambda cpu: cpu > 2000)

    assert "not applied" in (await site.condition("ResizeBlocked", "ResizeStuck", "stuck")).message
