"""Install, upgrade and uninstall on a real API server. Virtual nodes run no container, so `Release` does."""

import asyncio
import base64
import json
import shlex
from functools import partial

import pytest

from tests.commands import attempt_trimtab, run_trimtab
from tests.integration.site import Site, fetch
from tests.operations import estate
from tests.programs import TRIMTAB, attempt, run
from tests.waiting import eventually
from trimtab.api.catalogue import DEFINITIONS
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.kinds import NAMESPACE, POD, SLA
from trimtab.api.meta import Key
from trimtab_deploy.roles import ROLES
from trimtab_sandbox import binaries, manifests
from trimtab_sandbox.cluster import cluster_of
from trimtab_sandbox.control_plane import ControlPlane
from trimtab_sandbox.sandbox import Options
from trimtab_sandbox.startup import child_environment
from trimtab_sandbox.supervisor import Supervisor, free_port

HOME = "trimtab"


@pytest.fixture
async def cluster(tmp_path_factory):
    """One for each test, since each begins with nothing installed."""
    folder = tmp_path_factory.mktemp("chart")
    plane = ControlPlane(folder, await binaries.kubernetes(print))
    async with cluster_of(plane, Supervisor(folder / "logs"), Options().pod_network(), period=1) as started:
        await started.start(nodes=2)
        await started.start_controllers()
        restricted = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        await manifests.apply(started.kube, [manifests.manifest("v1", "Namespace", HOME, metadata=restricted)])
        yield started


class Release:
    def __init__(self, cluster, helm):
        self._cluster, self._helm, self._folder = cluster, helm, cluster.plane.directory
        self.environment = child_environment() | {
            "KUBECONFIG": str(cluster.plane.kubeconfig),
            "HOME": str(self._folder),
        }
        self.health = {}

    def helm(self, *arguments):
        return attempt(self._helm, *arguments, f"--namespace={HOME}", env=self.environment)

    def kubectl(self, *arguments, **options):
        return run(
            self._cluster.plane.bin / "kubectl", f"--namespace={HOME}", *arguments, env=self.environment, **options
        )

    async def get(self, what):
        return json.loads(await self.kubectl("get", what, "--output=json"))

    async def doctor(self):
        result = await attempt_trimtab("doctor", "--output=json", env=self.environment)
        return result.code, {check["name"]: check for check in json.loads(result.output)["checks"]}

    async def start_processes(self):
        """Each container's command and settings from the chart, with its own ServiceAccount's token."""
        port, users = free_port(), self._folder / "nats-users"
        users.mkdir()
        (init,) = (await self.get("statefulset/trimtab-nats"))["spec"]["template"]["spec"]["initContainers"]
        arguments = [argument.replace("/etc/nats-users", str(users)) for argument in init["args"]]
        await run_trimtab(*arguments, env=self.environment | {"KUBECONFIG": await self._kubeconfig("nats")})
        server = [await binaries.from_debian("nats-server", print), "-c", users / "users.conf", "-js", "-sd", users]
        self._cluster.supervisor.start("nats", [*server, "-a", "127.0.0.1", "-p", str(port)])

        passwords = (await self.get("secret/trimtab-nats"))["data"]
        (users / "metrics.yaml").write_text((await self.get("configmap/trimtab-recommender"))["data"]["metrics.yaml"])
        (users / "rules.yaml").write_text((await self.get("configmap/trimtab-horizontal"))["data"]["rules.yaml"])
        for name in (role.name for role in ROLES):
            (container,) = (await self.get(f"deployment/trimtab-{name}"))["spec"]["template"]["spec"]["containers"]
            (users / name).write_bytes(base64.b64decode(passwords[name]))
            self.health[name] = f"127.0.0.1:{free_port()}"
            here = {
                "TRIMTAB_KUBECONFIG": await self._kubeconfig(name),
                "TRIMTAB_LISTEN": self.health[name],
                "TRIMTAB_NATS_URL": f"nats://127.0.0.1:{port}",
                "TRIMTAB_NATS_PASSWORD_FILE": str(users / name),
                "TRIMTAB_METRICS_CONFIG": str(users / "metrics.yaml"),
                "TRIMTAB_METRICS_RULES": str(users / "rules.yaml"),
                "TRIMTAB_LEASE_SECONDS": "5",
            } | ({"TRIMTAB_API_LISTEN": "127.0.0.1:0"} if name == "console" else {})
            settings = {each["name"]: each["value"] for each in container["env"]}
            self._cluster.supervisor.start(name, [*TRIMTAB, *container["args"]], child_environment() | settings | here)

    async def _kubeconfig(self, name):
        path = self._folder / f"{name}.kubeconfig"
        self._cluster.plane.write_kubeconfig(path, await self._cluster.token(HOME, f"trimtab-{name}"))
        return str(path)


@pytest.fixture
def release(cluster, helm):
    return Release(cluster, helm)


async def test_another_projects_crd_is_not_replaced(cluster, release):
    theirs = DEFINITIONS[0].manifest()
    del theirs["metadata"]["labels"], theirs["spec"]["versions"][0]["subresources"]
    await manifests.apply(cluster.kube, [theirs])
    result = await release.helm("install", "trimtab", "deploy/chart")
    assert f"crds.install: another project installed {DEFINITIONS[0].name}" in result.errors
    code, checks = await release.doctor()
    assert (code, checks["crds"]["result"]) == (1, "fail")
    assert "trimtab crds | kubectl apply" in checks["crds"]["message"]


async def put_to_work(site):
    """Resized pods under load, parked pods, and a match in progress."""
    await estate.enlarge_node(site)
    await asyncio.gather(
        estate.outgrow_template(site, rate=110, replicas=5),
        estate.park_two(site),
        estate.start_fleet(site, protectedOpsStates=["Allocated"]),
    )
    await site.kube.patch(GAME_SERVER, Key(site.name, "lobby-1"), {"spec": {"opsState": "Allocated"}})


async def release_and_uninstall(cluster, release, site):
    servers = await estate.server_uids(site)
    async with estate.on_target(site):
        notes = (await estate.trimtab(site, "release", "--all", "--yes"))["notes"]
        written = len(site.writes())
        assert (await release.helm("uninstall", "trimtab")).code == 0
        await cluster.supervisor.stop("nats", *release.health)
        assert (set(await estate.sizes(site)), await estate.replicas(site) > 5) == ({500}, True)
        await eventually(partial(estate.sizes, site, "shop"), lambda found: found == [200] * 3)
    assert any("/shop in team has the readiness gate" in note for note in notes)
    assert (await estate.parked(site), await estate.server_uids(site)) == ([], servers)
    assert (await site.kube.get(GAME_SERVER, Key(site.name, "lobby-1"))).ops_state == "Allocated"
    assert estate.disturbances(site, written) == []
    await site.kube.request("DELETE", NAMESPACE.path(name=site.name))
    await estate.soon(partial(site.kube.get, NAMESPACE, Key("", site.name)), lambda found: found is None)


async def test_install_upgrade_serve_and_uninstall(cluster, release):
    code, checks = await release.doctor()
    assert "enforces restricted Pod Security" in checks.pop("agent")["message"]
    assert (code, {check["result"] for check in checks.values()}) == (0, {"pass"})
    installed = await release.helm("install", "trimtab", "deploy/chart", "--set=nats.replicas=3", "--wait")
    assert (installed.code, installed.errors) == (0, "")
    assert len(await cluster.kube.list(POD, HOME)) == len(ROLES) * 2 + 3  # all meet the restricted standard

    async with Site(cluster, "listed") as listed, Site(cluster, "unlisted") as unlisted:
        team = await Site(cluster, "team").__aenter__()  # deleting it is part of the test
        changes = "--set=namespaces={listed,team,default},recommender.period=1,resizer.replicas=1"
        assert (await release.helm("upgrade", "trimtab", "deploy/chart", changes, "--wait")).code == 0
        assert (await release.get("deployment/trimtab-resizer"))["spec"]["replicas"] == 1

        await release.start_processes()
        for site in (unlisted, listed):
            await site.deploy(cpu="300m", maxResources={"cpu": 1})  # so that its release fits on its node
        await put_to_work(team)
        await eventually(listed.cpu, lambda cpu: cpu > 600)
        await listed.condition("Ready", "Active")
        await eventually(partial(listed.events, "Synced"))
        assert [(await fetch(f"http://{address}/readyz"))[0] for address in release.health.values()] == [200] * len(
            ROLES
        )
        assert unlisted.writes() == []
        assert {write["responseStatus"]["code"] for write in listed.writes()} <= {200, 201, 409}

        await release.kubectl("delete", "rolebinding", "trimtab-resizer", "--namespace=listed")
        await cluster.kube.patch(SLA, Key("listed", "web"), {"spec": {"maxResources": {"cpu": "200m"}}})
        _, text = await eventually(
            partial(fetch, f"http://{release.health['resizer']}/readyz"), lambda reply: reply[0] == 503
        )
        assert text.startswith("missing permission to patch pods/resize in listed")
        log = cluster.supervisor.log_of("resizer").read_text()
        assert (log.count("missing permission"), "Traceback" in log, cluster.supervisor.deaths) == (1, False, {})

        await release_and_uninstall(cluster, release, team)
        assert len(await cluster.kube.list(SLA)) == 2
        kinds = "deployments,statefulsets,secrets,clusterroles,rolebindings"
        await eventually(
            partial(release.kubectl, "get", kinds, "--all-namespaces", "--output=name"),
            lambda names: "trimtab" not in names,
        )


async def test_doctors_command_installs_the_agent_only_where_it_can_run(cluster, release):
    async def advice(namespace):
        return json.loads(await run_trimtab("doctor", "-n", namespace, "--output=json", env=release.environment))

    assert "agent.enabled" not in (await advice(HOME))["install"]
    assert "agent.enabled=true" in (await advice("new"))["install"]
    await release.kubectl("label", "--overwrite", "namespace", HOME, "pod-security.kubernetes.io/enforce=privileged")
    command = (await advice(HOME))["install"].replace("$REPOSITORY", "trimtab").replace("$TAG", "1")
    installed = await release.helm(*(word for word in shlex.split(command)[1:] if word != "--wait"))
    assert (installed.code, installed.errors) == (0, "")
    await eventually(
        partial(cluster.kube.list, POD, HOME, "app.kubernetes.io/component=agent"), lambda pods: len(pods) == 2
    )


async def test_the_plain_yaml_applies(release):
    await release.kubectl("apply", "--server-side", "--kustomize=deploy/crds")
    await release.kubectl("apply", "--server-side", "--kustomize=deploy/plain", "--validate=strict")
    assert "successfully rolled out" in await release.kubectl(
        "rollout", "status", "deployment/trimtab-watcher", "--timeout=60s"
    )
