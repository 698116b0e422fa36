import json

import pytest
import yaml

from tests.programs import TRIMTAB, run
from tests.waiting import eventually


async def test_a_suggested_sla_is_served_as_it_is_printed(site):
    service, _, deployment = site.workload(rate=40).manifests()
    deployment["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "GOMAXPROCS", "value": "secret"}]
    await site.apply(service, deployment)
    await eventually(site.pods, lambda pods: pods and pods[0].ready_since)
    flags = ["--watch=1s", "--namespace", site.name, "--kubeconfig", str(site.sandbox.plane.kubeconfig)]
    printed = await eventually(
        lambda: run(*TRIMTAB, "suggest", "deploy/web", *flags),
        lambda text: "is 100ms at 40 requests/s" in text,
    )
    assert ("# GOMAXPROCS" in printed, "secret" in printed) == (True, False)
    await site.apply(yaml.safe_load(printed))
    await site.condition("Ready", "Preview")
    assert (await site.status()).target in ("200ms", "300ms")


@pytest.mark.parametrize("site", ["mesh"], indirect=True)
async def test_a_sidecar_that_cannot_be_reached_gives_way_to_prometheus(site, prometheus_url):
    """The API server proxies to no loopback address, and a virtual pod has no other."""
    service, _, deployment = site.workload(rate=40).manifests()
    deployment["spec"]["template"]["spec"]["containers"][0]["args"] = ["run", "proxy"]
    await site.apply(service, deployment)
    await eventually(site.pods, lambda pods: pods and pods[0].ready_since)
    flags = ["--watch=0", f"--namespace={site.name}", f"--kubeconfig={site.sandbox.plane.kubeconfig}", "--output=json"]
    await eventually(
        lambda: run(*TRIMTAB, "suggest", "deploy/web", "--target=150ms", f"--prometheus-url={prometheus_url}", *flags),
        lambda text: json.loads(text)["sla"]["spec"]["metric"] == {"responseTime": "150m", "source": "istio"},
    )
