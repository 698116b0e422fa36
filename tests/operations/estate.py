"""What a team runs under trimtab, and the ways to see that stopping and leaving do it no harm."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial

from tests.commands import attempt_trimtab
from tests.game.manifests import game_server_set, sized
from tests.unit.horizontal.specs import gray, static
from tests.waiting import eventually, throughout
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.horizontal.profile import GATE, STATE_LABEL
from trimtab.api.kinds import DEPLOYMENT, NODE, SLA
from trimtab.api.meta import Key
from trimtab_cli.release.headcount import headcount
from trimtab_sandbox import manifests
from trimtab_sandbox.workload import CONTAINER

soon = partial(eventually, within=90)
TARGET = 0.2
_CPU_PER_REQUEST = 0.02


def attempt(site, *arguments, kubeconfig=None, stdin=""):
    return attempt_trimtab(*arguments, f"--kubeconfig={kubeconfig or site.sandbox.plane.kubeconfig}", stdin=stdin)


async def trimtab(site, *arguments, **options):
    """The JSON of a command that succeeds."""
    result = await attempt(site, *arguments, "--output=json", **options)
    assert result.code == 0, result.errors
    return json.loads(result.output)


async def enlarge_node(site):
    """Room for a release to enlarge all its new pods, to the largest size."""
    room = {"cpu": "128"}
    await site.kube.patch(NODE, Key("", site.name), {"status": {"capacity": room, "allocatable": room}}, "status")


async def replicas(site, name="web"):
    return (await site.kube.get(DEPLOYMENT, Key(site.name, name))).spec.replicas


async def sizes(site, name="web"):
    """The millicores of each pod that serves."""
    return [pod.applied_size(CONTAINER).cpu.request for pod in await site.pods(name) if pod.running and pod.ready_since]


async def ask_for(site, count):
    await site.kube.patch(IHPA, Key(site.name, "shop"), {"spec": {"portraitProviders": [static(count)]}})


async def start_ihpa(site):
    """Three pods named shop, with the readiness gate. A scale-in puts them in Standby for an hour."""
    gated = site.workload("shop", cpu="200m", replicas=3, pod={"readinessGates": [{"conditionType": GATE}]})
    await site.apply(gated.deployment())
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"},
        "minReplicas": 1,
        "maxReplicas": 9,
        "portraitProviders": [static(3)],
        "behavior": gray("Standby", 100, 1, observe=3600),
    }
    await site.add(IHPA.api_version, IHPA.name, "shop", spec=spec)
    await soon(partial(sizes, site, "shop"), lambda found: found == [200] * 3)
    await soon(partial(site.kube.get, IHPA, Key(site.name, "shop")), lambda ihpa: ihpa.status.current_portrait_value)


async def park_two(site):
    await start_ihpa(site)
    await ask_for(site, 1)
    await soon(
        partial(site.pods, "shop"), lambda pods: sum(p.applied_size(CONTAINER).cpu.request < 200 for p in pods) == 2
    )


async def parked(site):
    return [pod.key.name for pod in await site.pods() if STATE_LABEL in pod.metadata.labels]


async def start_fleet(site, count=3, **spec):
    fleet = game_server_set(
        site.name, count, container={"resources": sized("50m")}, pod={"nodeName": site.name}, **spec
    )
    await site.apply(fleet)
    await soon(partial(idle_servers, site), lambda found: found == count)


async def idle_servers(site):
    games = await site.kube.list(GAME_SERVER, site.name)
    return sum(game.status.current_state == "Ready" and game.ops_state == "None" for game in games)


async def server_uids(site):
    return {
        pod.key.name: pod.metadata.uid for pod in await site.pods() if pod.key.name.startswith("lobby") and pod.running
    }


async def outgrow_template(site, rate, **options):
    """The template has 500m. The bound keeps the surge from leaving a size that no node has room to copy."""
    await site.deploy(cpu="500m", rate=0, maxResources={"cpu": 3}, **options)
    await site.set_load(requests_per_second=rate)
    await soon(partial(sizes, site), lambda found: min(found, default=0) > 500)
    await soon(site.latency, lambda seconds: 0 < seconds < 0.17)
    await site.condition("TargetMet", "OnTarget")

    async def pods_needed():
        """None while the status still shows the surge's latency, which a release takes for the cost of a request."""
        sla, cores = await site.kube.get(SLA, Key(site.name, "web")), [each / 1000 for each in await sizes(site)]
        return headcount(sla, cores, rate * _CPU_PER_REQUEST, 0.5)

    await soon(pods_needed)


@asynccontextmanager
async def all_along(probe, holds):
    watch = asyncio.create_task(throughout(3600, probe, holds))
    try:
        yield
        if watch.done():
            await watch
    finally:
        watch.cancel()


def on_target(site):
    return all_along(site.latency, lambda seconds: 0 < seconds <= TARGET)


def disturbances(site, since=0):
    """The audit log's resizes, scales, deletions and new pods, by our services, after its first `since` writes."""

    def disturbs(write):
        about, body = write["objectRef"], write.get("requestObject")
        if "dryRun" in write["requestURI"]:
            return False
        if write["verb"] == "delete" or about.get("subresource") in ("resize", "scale", "eviction"):
            return True
        changes_spec = write["verb"] == "create" or (isinstance(body, dict) and "spec" in body)
        return about["resource"] in ("pods", "gameserversets") and changes_spec

    return [f"{write['verb']} {write['requestURI']}" for write in site.writes()[since:] if disturbs(write)]


async def account(site, *rules):
    """The kubeconfig of a tenant who may do this much, in the site's namespace."""
    subject = {"kind": "ServiceAccount", "name": "tenant", "namespace": site.name}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "tenant"}
    await site.add("v1", "ServiceAccount", "tenant")
    await site.add(manifests.RBAC, "Role", "tenant", rules=list(rules))
    await site.add(manifests.RBAC, "RoleBinding", "tenant", roleRef=role, subjects=[subject])
    path = site.sandbox.plane.directory / f"{site.name}.kubeconfig"
    site.sandbox.plane.write_kubeconfig(path, await site.sandbox.cluster.token(site.name, "tenant"))
    return path
