"""Two SLAs that size two containers of one pod."""

import json
from functools import partial

from tests.programs import TRIMTAB, run
from tests.waiting import eventually
from trimtab.api.kinds import POD_SCALE, SERVICE, SLA
from trimtab.api.meta import Key
from trimtab.api.sla import SUBJECT_TO_LABEL
from trimtab_sandbox.workload import guaranteed


async def test_two_slas_size_two_containers_and_the_younger_inherits_the_names(site):
    async def sizes():
        (pod,) = await site.pods()
        return [pod.applied_size(name).cpu.request for name in ("api", "proxy")]

    async def pod_scales():
        return {each.key.name: each.spec.container for each in await site.kube.list(POD_SCALE, site.name)}

    async def label():
        return (await site.kube.get(SERVICE, Key(site.name, "web"))).metadata.labels.get(SUBJECT_TO_LABEL)

    async def story():
        flags = f"--namespace={site.name}", f"--nats-url={site.sandbox.describe().nats}", "--output=json"
        return json.loads(await run(*TRIMTAB, "explain", f"pod/{pod}", *flags))["summary"]

    # Bounds decide both sizes, so nothing here rests on samples.
    containers = [{"name": name, "image": "example/web", "resources": guaranteed("300m")} for name in ("api", "proxy")]
    exactly = {cpu: {"minResources": {"cpu": cpu}, "maxResources": {"cpu": cpu}} for cpu in ("1", "600m")}
    workload = await site.deploy(rate=1, pod={"containers": containers}, **exactly["1"])
    younger = workload.sla()
    younger["metadata"]["name"], younger["spec"]["service"]["container"] = "web-proxy", "proxy"
    younger["spec"] |= exactly["600m"]
    await site.apply(younger)
    pod = (await site.pods())[0].key.name

    await eventually(sizes, lambda found: found == [1000, 600])
    await eventually(partial(site.status, "web-proxy"), lambda status: status.cpu == "600m")
    await site.condition("ServiceShared", "LabelTaken", "web-proxy")
    await eventually(label, lambda value: value == "web")
    await eventually(pod_scales, lambda found: found == {f"pod-{pod}": "api", f"container-{pod}.proxy": "proxy"})
    await eventually(story, lambda summary: "api: " in summary and "proxy: " in summary, every=1)

    await site.kube.request("DELETE", SLA.path(site.name, "web"))
    await eventually(pod_scales, lambda found: found == {f"pod-{pod}": "proxy"})
    await eventually(label, lambda value: value == "web-proxy")
    assert await sizes() == [1000, 600]
