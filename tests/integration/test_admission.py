"""LimitRanges and quotas, against the API server's own admission."""

import random
from functools import partial

import msgspec

from tests.builders import container
from tests.waiting import eventually, throughout
from trimtab.api.kinds import LIMIT_RANGE, POD, RESOURCE_QUOTA
from trimtab.api.size import Amount, Size
from trimtab.capacity import limit_ranges
from trimtab.capacity.envelope import Envelope, within_class
from trimtab.kube.client import ApiError
from trimtab_sandbox.manifests import manifest


async def test_a_limit_range_and_a_quota_bind_before_anything_is_refused(site):
    await site.add("v1", "LimitRange", "limits", spec={"limits": [{"type": "Pod", "max": {"cpu": "1200m"}}]})
    await site.add("v1", "ResourceQuota", "quota", spec={"hard": {"requests.cpu": "3"}})
    await eventually(partial(site.kube.list, RESOURCE_QUOTA, site.name), lambda quotas: quotas[0].status.used)
    await site.deploy("ranged", cpu="500m", rate=200)
    await site.condition("TargetMet", "LimitRange", "ranged")
    await eventually(partial(site.cpu, "ranged"), lambda cpu: cpu == 1200)

    await site.deploy(cpu="300m", rate=400, replicas=3)
    await site.condition("TargetMet", "Quota")
    # The rest is kept for the larger of the two Deployments' surge pods.
    await eventually(site.pods, lambda pods: sum(pod.applied_size("api").cpu.request for pod in pods) == 2500)
    assert {write["responseStatus"]["code"] for write in site.resizes()} <= {200, 409}


async def test_a_refusal_keeps_the_size_names_the_cause_and_backs_off(site):
    admission = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/resize"]}
    check = {
        "expression": "object.metadata.labels.app != 'web'",
        "message": "frozen for the audit",
        "reason": "Forbidden",
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.name}}}
    policy = {"matchConstraints": {"resourceRules": [rule], **here}, "validations": [check]}
    await site.apply(
        manifest(admission, "ValidatingAdmissionPolicy", site.name, spec=policy),
        manifest(
            admission,
            "ValidatingAdmissionPolicyBinding",
            site.name,
            spec={"policyName": site.name, "validationActions": ["Deny"]},
        ),
    )
    await site.deploy(cpu="300m", mode="Preview")
    await eventually(
        partial(dry_run, site, (await site.pods())[0], Amount(400, 400)), lambda refusal: "frozen" in refusal
    )
    await site.edit(mode="Auto")
    await site.deploy("other", cpu="300m")

    assert "frozen for the audit" in (await eventually(partial(site.events, "ResizeRefused")))[0]
    await eventually(partial(site.cpu, "other"), lambda cpu: cpu > 600)
    await throughout(
        2, site.resizes, lambda writes: sum(write["responseStatus"]["code"] == 403 for write in writes) <= 3
    )
    assert await site.cpu() == 300


async def dry_run(site, pod, cpu):
    """The API server's objection to this CPU for the pod's container, or nothing."""
    old = pod.container("api").resources
    patch = {"spec": {"containers": [{"name": "api", "resources": old.changes_to(Size(cpu, old.size.memory))}]}}
    try:
        reply = await site.kube.request(
            "PATCH",
            POD.path(*pod.key, "resize"),
            patch,
            query={"dryRun": "All"},
            content_type="application/strategic-merge-patch+json",
        )
    except ApiError as error:
        return error.message
    stored = msgspec.json.decode(reply, type=POD.type)
    same = [each.resources.size for each in stored.all_containers] == [
        each.resources.size for each in pod.resized("api", Size(cpu, old.size.memory)).all_containers
    ]
    return "" if same else "the server changed it"


async def test_we_and_the_api_server_agree_on_what_limit_ranges_allow(site):
    chance, pods = random.Random(1), []
    shapes = [
        ([container(cpu=500)], []),
        ([container(cpu=500, limit=1000)], []),
        ([container(cpu=500, limit=0)], []),
        ([container(cpu=400, limit=600), container("proxy", 300, limit=700)], []),
        ([container(cpu=500, limit=750)], [container("setup", 900)]),
    ]
    for number, (main, init) in enumerate(shapes):
        spec = {
            "containers": [each | {"image": "x"} for each in main],
            "initContainers": [each | {"image": "x"} for each in init],
        }
        pods.append(
            await site.kube.create(
                POD, site.name, {"metadata": {"name": f"p{number}"}, "spec": spec | {"schedulerName": "none"}}
            )
        )

    accepted = refused = 0
    for _ in range(12):
        choices = {"min": ["100m", "300m", "450m"], "max": ["1", "1500m", "3"], "maxLimitRequestRatio": ["1500m", "2"]}
        items = [
            {
                "type": kind,
                **{rule: {"cpu": chance.choice(values)} for rule, values in choices.items() if chance.random() < 0.5},
            }
            for kind in chance.sample(["Container", "Pod"], chance.randint(1, 2))
        ]
        await site.add("v1", "LimitRange", "limits", spec={"limits": items})
        ranges = await site.kube.list(LIMIT_RANGE, site.name)
        for pod in pods * 3:
            now, request = pod.container("api").resources.size, chance.choice([20, 200, 350, 700, 1400, 4000])
            wanted = Amount(request, request * now.cpu.limit // now.cpu.request)
            fitted = Envelope.of(pod, pod.container("api"), "cpu", ranges, []).fit(wanted)
            for cpu in (wanted, within_class(pod, "api", Size(fitted, now.memory)).cpu):
                ours = limit_ranges.objection(pod.resized("api", Size(cpu, now.memory)), ranges)
                # The server reads LimitRanges through a cache of its own, which may be a moment behind.
                await eventually(
                    partial(dry_run, site, pod, cpu), lambda theirs, ours=ours: bool(theirs) == bool(ours), within=5
                )
                accepted, refused = accepted + (not ours), refused + bool(ours)
    assert min(accepted, refused) > 50
