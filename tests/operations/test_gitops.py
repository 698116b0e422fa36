"""trimtab beside something that applies the same manifests again and again, and the tools that read its status."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace

from tests.docs import example
from tests.game.manifests import game_server_set
from tests.horizontal.stage import target
from tests.integration.site import Site
from tests.programs import TRIMTAB, attempt, run
from tests.waiting import eventually, throughout
from trimtab.api.game.kinds import GAME_SERVER, WHOLE_SET
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import DEPLOYMENT, POD_SCALE
from trimtab.api.manifest import to_yaml
from trimtab.api.meta import Key, find_condition
from trimtab_sandbox import binaries
from trimtab_sandbox.manifests import manifest

PERIOD = 1  # the sandbox's. A sync every two periods is one every 10 s at the usual period
ARGO_CD = yaml.safe_load(Path("deploy/gitops/argocd-cm.yaml").read_text())["data"]


@asynccontextmanager
async def self_healing(site, *objects):
    async def loop():
        while True:
            # Side by side, or a slow machine would stretch a sync beyond the time that proves a write to have lasted.
            await asyncio.gather(asyncio.sleep(2 * PERIOD), *map(site.apply, objects))

    await site.apply(*objects)
    task = asyncio.create_task(loop())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def custom(site, kind, name, **spec):
    return manifest(kind.api_version, kind.name, name, site.name, spec={"scaleTargetRef": target(name), **spec})


def autoscaler(site, name, replicas):
    providers = [{"type": "Static", "priority": 1, "static": {"replicas": replicas}}]
    return custom(site, IHPA, name, minReplicas=1, maxReplicas=20, portraitProviders=providers)


def fleet(site, name, replicas, **spec):
    return game_server_set(site.name, replicas, name=name, pod={"nodeName": site.name}, **spec)


async def reverted(site, kind, name):
    found = await site.kube.get(kind, Key(site.name, name))
    return find_condition(found.status.conditions, "Reverted")


async def servers(site, name):
    games = await site.kube.list(GAME_SERVER, site.name)
    return {game.key.name: game for game in games if game.key.name.startswith(f"{name}-")}


async def outlast_self_heal(site):
    within = {"within": 90 * PERIOD}
    agreed = site.workload("agreed", cpu="300m", rate=1, minReplicas=3, maxReplicas=3, maxResources={"cpu": "500m"})
    buffer = {"minAvailable": 3, "maxAvailable": 3, "scaleDownDelaySeconds": 0}
    in_git = [
        *agreed.manifests(),
        *(site.workload(name, cpu="10m", replicas=n).deployment() for name, n in (("up", 1), ("down", 4), ("own", 1))),
        autoscaler(site, "up", 3),
        autoscaler(site, "down", 2),
        autoscaler(site, "own", 3),
        custom(site, REPLICA_PROFILE, "own", onlineReplicas=1),
        fleet(site, "lobby", 1, autoscaling=buffer),
    ]
    fighters = [(IHPA, "agreed-sla"), (IHPA, "up"), (IHPA, "down"), (IHPA, "own"), (WHOLE_SET, "lobby")]

    async def conditions():
        """Without the generation, which moves with each write of a fleet's count, also with a trial."""
        found = [await reverted(site, *each) for each in fighters]
        return [each and replace(each, observed_generation=0) for each in found]

    def writes(name):
        done = (each["objectRef"] for each in site.writes() if each["responseStatus"]["code"] < 300)
        return sum(each.get("name") == name and each.get("subresource") == "scale" for each in done)

    async with self_healing(site, *in_git):
        await eventually(partial(site.kubectl, "get", "ihpa/agreed-sla"), **within)
        first = await eventually(conditions, all, **within)
        await site.condition("Scaling", "Reverted", "agreed")
        await throughout(6 * PERIOD, conditions, lambda found: found == first)
        counts = [writes(name) for name in ("agreed", "up", "down")]
        assert set(counts) <= {3, 4}, counts  # on a slow machine, the first wait may be over
        assert len(await servers(site, "lobby")) == 3
        assert await health(site, "gss/lobby") == "Degraded"

    await eventually(conditions, lambda found: not any(found), within=150 * PERIOD)
    assert [each.spec.replicas for each in await site.kube.list(DEPLOYMENT, site.name)] == [3, 2, 3, 3]
    assert (await site.kube.get(WHOLE_SET, Key(site.name, "lobby"))).spec.replicas == 3

    # What Argo CD is told to ignore is what trimtab wrote.
    ignored = yaml.safe_load(ARGO_CD["resource.customizations.ignoreDifferences.all"])["managedFieldsManagers"]
    for name in ("deploy/up", "gss/lobby"):
        about = json.loads(await site.kubectl("get", name, "--output=json", "--show-managed-fields"))["metadata"]
        (owner,) = (each for each in about["managedFields"] if "f:replicas" in each["fieldsV1"].get("f:spec", {}))
        assert owner["manager"] in ignored


@pytest.fixture(scope="module", autouse=True)
async def self_heal(sandbox):
    """It mostly waits, so it runs beside this module's other tests."""

    async def play():
        await sandbox.until_ready()
        async with Site(sandbox, "self-heal") as site:
            await outlast_self_heal(site)

    task = asyncio.create_task(play())
    yield task
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def test_a_revert_deletes_no_allocated_server_and_a_commit_does(site):
    unprotected = partial(fleet, site, "lobby", protectedOpsStates=[])
    await site.apply(unprotected(1))
    await eventually(partial(servers, site, "lobby"))
    await site.kubectl("scale", "gss/lobby", "--replicas=4")
    await eventually(partial(servers, site, "lobby"), lambda found: len(found) == 4)
    for name in ("lobby-1", "lobby-2", "lobby-3"):
        await site.kube.patch(GAME_SERVER, Key(site.name, name), {"spec": {"opsState": "Allocated"}})

    await site.apply(unprotected(1))
    await eventually(partial(reverted, site, WHOLE_SET, "lobby"))
    await eventually(partial(servers, site, "lobby"), lambda found: list(found) == ["lobby-1", "lobby-2", "lobby-3"])
    await site.kube.patch(GAME_SERVER, Key(site.name, "lobby-2"), {"spec": {"opsState": "None"}})
    await eventually(partial(servers, site, "lobby"), lambda found: list(found) == ["lobby-1", "lobby-3"])

    await site.apply(unprotected(0))
    await eventually(partial(servers, site, "lobby"), lambda found: not found)
    await eventually(partial(reverted, site, WHOLE_SET, "lobby"), lambda found: not found)


def as_lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{json.dumps(key)}] = {as_lua(each)}" for key, each in value.items()) + "}"
    return "{" + ", ".join(map(as_lua, value)) + "}" if isinstance(value, list) else json.dumps(value)


async def health(site, *name):
    """Argo CD's verdict on an object, by the shipped script."""
    found = json.loads(await site.kubectl(*(name if name[1:] else ("get", *name)), "--output=json"))
    script = ARGO_CD[f"resource.customizations.health.{found['apiVersion'].partition('/')[0]}_{found['kind']}"]
    lua = await binaries.from_conda_forge("lua-5", ("lua=5",), print) / "lua"
    return await run(lua, "-", stdin=f"obj = {as_lua(found)}\nio.write((function()\n{script}\nend)().status)")


async def test_every_kind_tells_kubectl_kstatus_and_argo_cd_when_it_is_ready(site, tmp_path):
    """Helm 4 waits with the kstatus library, as Flux does."""
    helm = await binaries.from_conda_forge("helm-4", ("kubernetes-helm=4",), print) / "helm"
    metric = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "AverageValue", "averageValue": "1"}}}
    sound = [
        site.workload().sla(),
        autoscaler(site, "scaled", 2),
        custom(site, PORTRAIT, "web", portraitType="Reactive", metrics=[metric], algorithm={"type": "KubeHPA"}),
        custom(site, REPLICA_PROFILE, "profiled", onlineReplicas=2),
        fleet(site, "lobby", 1),
    ]
    service, _, deployment = site.workload().manifests()
    await site.apply(service, deployment, *(site.workload(n, cpu="10m").deployment() for n in ("scaled", "profiled")))

    async def install(release, objects, seconds):
        chart = tmp_path / release
        (chart / "templates").mkdir(parents=True)
        (chart / "Chart.yaml").write_text(f"apiVersion: v2\nname: {release}\nversion: 0.1.0\n")
        (chart / "templates/all.yaml").write_text(to_yaml(objects))
        flags = [f"--kubeconfig={site.sandbox.plane.kubeconfig}", f"--namespace={site.name}", f"--timeout={seconds}s"]
        return await attempt(helm, "install", release, chart, "--wait=watcher", *flags)

    for each in sound:
        (tmp_path / "new.yaml").write_text(to_yaml([each]))
        assert await health(site, "create", "--dry-run=server", f"--filename={tmp_path}/new.yaml") == "Progressing"
    result = await install("sound", sound, 60)
    assert result.code == 0, result.errors
    names = [f"{each['kind']}/{each['metadata']['name']}" for each in sound]
    for name in names:  # with no wait, since Helm has waited
        status = json.loads(await site.kubectl("get", name, "--output=json"))["status"]
        assert (status["observedGeneration"], await health(site, name)) == (1, "Healthy"), status
    await site.kubectl("wait", "--for=condition=Ready", "--timeout=45s", *names, "gs/lobby-0")

    broken = [
        site.workload("broken", metric={"responseTime": "0"}).sla(),
        autoscaler(site, "broken", 2),
        custom(site, PORTRAIT, "broken", portraitType="Reactive", metrics=[metric], algorithm={"type": "Forecast"}),
        custom(site, REPLICA_PROFILE, "absent", onlineReplicas=2),
        fleet(site, "broken", 1, network={"networkType": "Unheard-Of"}),
    ]
    names = [f"{each['kind']}/{each['metadata']['name']}" for each in broken]
    result = await install("broken", broken, 3)
    assert result.code, result.output
    await site.kubectl("wait", "--for=condition=Stalled", "--timeout=45s", *names)
    assert [await health(site, name) for name in names] == ["Degraded"] * len(names)


async def test_recommended_sizes_and_the_docs_snippets_build_with_kustomize(site, tmp_path):
    workload = await site.deploy(rate=100, mode="Preview", maxResources={"cpu": "1500m"})
    await eventually(
        partial(site.kube.list, POD_SCALE, site.name), lambda found: found and found[0].status.capped["cpu"] == "1500m"
    )
    await eventually(site.status, lambda status: status.binding == "MaxResources")  # and no longer Learning
    flags = ["--namespace", site.name, "--kubeconfig", str(site.sandbox.plane.kubeconfig)]
    printed, unknown = await asyncio.gather(
        run(*TRIMTAB, "recommend", *flags), attempt(*TRIMTAB, "recommend", "sla/wbe", *flags)
    )
    assert (unknown.code, unknown.output) == (2, "")
    assert unknown.errors.endswith(f"there is none; did you mean sla/web -n {site.name}?\n")

    (tmp_path / "sizes").mkdir()
    (tmp_path / "sizes/kustomization.yaml").write_text(printed)
    (tmp_path / "web.yaml").write_text(to_yaml([workload.deployment()]))
    (tmp_path / "kustomization.yaml").write_text(example("docs/gitops.md", "yaml", -1))
    built = yaml.safe_load(await site.kubectl("kustomize", str(tmp_path)))
    size = {"cpu": "1500m", "memory": "128Mi"}
    assert built["spec"]["template"]["spec"]["containers"] == [
        {"name": "api", "image": "example/web", "resources": {"requests": size, "limits": size}}
    ]

    flux = yaml.safe_load(example("docs/gitops.md", "yaml", 1))["spec"]
    (tmp_path / "kustomization.yaml").write_text(to_yaml([{"resources": ["web.yaml"], "patches": flux["patches"]}]))
    assert "replicas" not in yaml.safe_load(await site.kubectl("kustomize", str(tmp_path)))["spec"]

    await site.kubectl("create", "configmap", "argocd-cm")
    await site.kubectl("patch", "configmap", "argocd-cm", "--patch-file=deploy/gitops/argocd-cm.yaml")
    assert json.loads(await site.kubectl("get", "configmap/argocd-cm", "--output=json"))["data"] == ARGO_CD


@pytest.mark.timeout(600)  # a shuffle may put it first, and then all of the wait is its own
async def test_self_heal_gives_one_condition_and_few_writes_and_all_recovers_when_it_stops(self_heal):
    await self_heal
