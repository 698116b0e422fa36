"""The chart and its files, without a cluster."""

import json
from functools import partial, reduce
from pathlib import Path

import pytest
import yaml

from tests.commands import attempt_trimtab, run_trimtab
from tests.programs import attempt, run
from tests.waiting import eventually
from trimtab_sandbox import binaries
from trimtab_sandbox.control_plane import ControlPlane
from trimtab_sandbox.supervisor import Supervisor, free_port

TEMPLATE = ("template", "trimtab", "deploy/chart", "--kube-version=1.34")
EVERYTHING = (
    "nats.replicas=3,nats.tls.secret=tls,nats.storage.size=1Gi,"
    "monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboard=true"
)


async def render(helm, settings, *flags):
    documents = filter(None, yaml.safe_load_all(await run(helm, *TEMPLATE, f"--set={settings}", *flags)))
    return {(each["kind"], each["metadata"]["name"]): each for each in documents}


def settings_of(deployment):
    return {each["name"]: each["value"] for each in deployment["spec"]["template"]["spec"]["containers"][0]["env"]}


async def test_it_renders_the_same_every_time(helm):
    assert await run(helm, *TEMPLATE, f"--set={EVERYTHING}") == await run(helm, *TEMPLATE, f"--set={EVERYTHING}")


WRONG = {
    "recomender.replicas=2": "recomender",
    "resizer.replicas=many": "resizer/replicas",
    "contention.solver=lottery": "contention/solver",
    "nats.replicas=2": "nats/replicas",
    "namespaces={Shop}": "namespaces/0",
    "recommender.prometheusUrl=prometheus:9090": "recommender/prometheusUrl",
    "recommender.metrics.source=app": "source",
    "nats.url=nats://me:secret@bus:4222": "nats/url",
    "nats.url=nats://bus:4222": "nats.auth.secret",
    "nats.auth.kind=none": "nats.auth.kind",
}


@pytest.mark.parametrize(("setting", "key"), WRONG.items(), ids=list(WRONG))
async def test_a_wrong_value_is_named(helm, setting, key):
    result = await attempt(helm, *TEMPLATE, f"--set={setting}")
    assert result.code != 0
    assert key in result.errors


async def test_a_service_can_be_turned_off_or_scaled_alone(helm):
    objects = await render(helm, "resizer.enabled=false,recommender.replicas=5")
    assert not [key for key in objects if "resizer" in key[1]]
    replicas = [objects["Deployment", f"trimtab-{name}"]["spec"]["replicas"] for name in ("recommender", "watcher")]
    assert replicas == [5, 2]


async def test_turning_the_recommender_off_takes_the_collector_and_the_aggregator_along(helm):
    objects = await render(helm, "recommender.enabled=false")
    assert not {name for _, name in objects} & {"trimtab-collector", "trimtab-recommender", "trimtab-aggregator"}
    assert ("Deployment", "trimtab-resizer") in objects


async def test_the_collector_and_the_aggregator_fall_back_on_the_recommenders_values(helm):
    settings = (
        "recommender.nodeSelector.pool=system",
        "recommender.tolerations[0].key=system",
        "recommender.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight=1",
        "recommender.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey=zone",
        "recommender.podLabels.scrapes=sidecars",
        "recommender.extraEnv[0].name=TZ,recommender.extraEnv[0].value=UTC",
        "recommender.resources.limits.memory=4Gi",
        "aggregator.nodeSelector.disk=ssd",
        "aggregator.resources.requests.cpu=20m",
    )
    objects = await render(helm, ",".join(settings))
    for name, selector, cpu in (("collector", {"pool": "system"}, "50m"), ("aggregator", {"disk": "ssd"}, "20m")):
        deployment = objects["Deployment", f"trimtab-{name}"]
        pod = deployment["spec"]["template"]
        assert (pod["spec"]["nodeSelector"], pod["spec"]["tolerations"]) == (selector, [{"key": "system"}])
        assert list(pod["spec"]["affinity"]) == ["nodeAffinity"]
        assert (pod["metadata"]["labels"]["scrapes"], settings_of(deployment)["TZ"]) == ("sidecars", "UTC")
        resources = pod["spec"]["containers"][0]["resources"]
        assert resources == {"requests": {"cpu": cpu, "memory": "128Mi"}, "limits": {"memory": "4Gi"}}
    assert "podAntiAffinity" in objects["Deployment", "trimtab-recommender"]["spec"]["template"]["spec"]["affinity"]


OPENSHIFT = "--api-versions=security.openshift.io/v1"
USUAL_IDS = {"runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532}
OWN_IDS = {"runAsUser": 1000680000, "runAsGroup": 0}
# The ids of the services' pods, and of NATS's.
IDS = {
    "by default only NATS has ids": ([], {}, USUAL_IDS),
    "on OpenShift no pod has": ([OPENSHIFT], {}, {}),
    "they can be left out anywhere": (["--set=nats.userIds=none"], {}, {}),
    "your own win": ([f"--set=podSecurityContext.{k}={v}" for k, v in OWN_IDS.items()], OWN_IDS, USUAL_IDS | OWN_IDS),
}


@pytest.mark.parametrize(("flags", "of_services", "of_nats"), IDS.values(), ids=list(IDS))
async def test_user_ids(helm, flags, of_services, of_nats):
    restricted = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    objects = await render(helm, EVERYTHING, *flags)
    pods = {
        key: each["spec"]["template"]["spec"] for key, each in objects.items() if "template" in each.get("spec", {})
    }
    assert len(pods) > 10
    for (kind, _), pod in pods.items():
        assert pod["securityContext"] == restricted | (of_nats if kind == "StatefulSet" else of_services)
        for container in (*pod["containers"], *pod.get("initContainers", ())):
            assert not container["securityContext"].keys() & USUAL_IDS.keys()


async def test_extra_variables_are_merged_by_name(helm):
    from_secret = {"name": "TRIMTAB_NATS_URL", "valueFrom": {"secretKeyRef": {"name": "bus", "key": "url"}}}
    extra = [{"name": "TRIMTAB_LOG_LEVEL", "value": level} for level in ("error", "debug")] + [from_secret]
    objects = await render(helm, "logLevel=info", f"--set-json=recommender.extraEnv={json.dumps(extra)}")
    for name in ("recommender", "collector"):
        variables = objects["Deployment", f"trimtab-{name}"]["spec"]["template"]["spec"]["containers"][0]["env"]
        assert len({each["name"] for each in variables}) == len(variables)
        assert variables[-2:] == extra[1:]


async def test_the_agent_is_off_until_asked_for_and_has_no_privilege_but_its_mount(helm):
    assert not [key for key in await render(helm, "logLevel=info") if "agent" in key[1]]
    objects = await render(helm, "agent.enabled=true", OPENSHIFT)
    assert {kind for kind, name in objects if "agent" in name} == {
        "DaemonSet",
        "ServiceAccount",
        "SecurityContextConstraints",
    }
    assert objects["ServiceAccount", "trimtab-agent"]["automountServiceAccountToken"] is False
    pod, usual = (
        objects[key]["spec"]["template"]["spec"]
        for key in (("DaemonSet", "trimtab-agent"), ("Deployment", "trimtab-watcher"))
    )
    assert pod["securityContext"] == usual["securityContext"]
    assert pod["containers"][0]["securityContext"] == usual["containers"][0]["securityContext"]
    assert not [field for field in pod if field.startswith("host")]
    assert [each["hostPath"]["path"] for each in pod["volumes"] if "hostPath" in each] == ["/sys/fs/cgroup"]
    assert all(mount["readOnly"] for mount in pod["containers"][0]["volumeMounts"])
    assert pod["volumes"][0]["projected"]["sources"][0]["secret"]["items"] == [{"key": "agent", "path": "secret"}]


async def test_your_own_nats(helm):
    own = "nats.url=tls://bus:4222,nats.replicas=3,nats.auth.kind=credentials,nats.auth.secret=s,nats.tls.secret=ca,nats.tls.clientSecret=c"
    objects = await render(helm, own)
    assert ("StatefulSet", "trimtab-nats") not in objects
    settings = settings_of(objects["Deployment", "trimtab-watcher"])
    assert {name.removeprefix("TRIMTAB_NATS_") for name in settings if "NATS" in name} == {
        "URL",
        "CREDENTIALS_FILE",
        "CA_FILE",
        "CERT_FILE",
        "KEY_FILE",
    }
    assert settings["TRIMTAB_STREAM_REPLICAS"] == "3"


async def test_the_bundled_nats_serves_tls_to_its_users(helm, tmp_path):
    plane, port = ControlPlane(tmp_path, tmp_path), free_port()
    plane.prepare()  # for its certificate
    for folder in ("nats", "nats-users"):
        (tmp_path / folder).mkdir()
    await run_trimtab("bus-users", f"--folder={tmp_path}", f"--into={tmp_path}/nats-users", "--route=127.0.0.1:1")
    server, config = await binaries.from_debian("nats-server", print), tmp_path / "nats" / "nats.conf"
    here = {
        "/etc/nats-tls/tls.key": plane.key,
        "/etc/nats-tls/tls.crt": plane.certificate,
        "/etc/nats-tls/ca.crt": plane.certificate,
    }
    here |= {"/data": tmp_path, "port: 4222": f"listen: 127.0.0.1:{port}", "http_port: 8222": ""}
    for settings in (EVERYTHING, "nats.tls.secret=tls"):
        text = (await render(helm, settings))["ConfigMap", "trimtab-nats"]["data"]["nats.conf"]
        config.write_text(reduce(lambda text, old: text.replace(old, str(here[old])), here, text))
        await run(server, "-t", "-c", config)

    processes = Supervisor(tmp_path / "logs")
    processes.start("nats", [server, "-c", config])
    login = "--nats-user=cli", f"--nats-password-file={tmp_path}/cli"
    status = partial(attempt_trimtab, "status", f"--nats-url=127.0.0.1:{port}", *login)
    try:
        await eventually(partial(status, f"--nats-ca-file={plane.certificate}"), lambda got: "streams" in got.errors)
        await eventually(status, lambda got: "certificate verify failed" in got.errors)
    finally:
        await processes.stop_all()


async def test_monitoring_carries_the_files_unchanged(helm):
    objects = await render(helm, EVERYTHING)
    assert objects["PrometheusRule", "trimtab-monitoring"]["spec"] == yaml.safe_load(
        Path("deploy/chart/files/alerts.yaml").read_text()
    )
    assert json.loads(objects["ConfigMap", "trimtab-monitoring"]["data"]["trimtab.json"])["uid"] == "trimtab"
    selector = objects["ServiceMonitor", "trimtab-monitoring"]["spec"]["selector"]["matchLabels"]
    assert selector.items() <= objects["Service", "trimtab-metrics"]["metadata"]["labels"].items()


async def test_the_alerts_are_valid_and_fire_when_they_should():
    promtool = await binaries.from_debian("promtool", print, "prometheus")
    assert "6 rules found" in await run(promtool, "check", "rules", "deploy/chart/files/alerts.yaml")
    assert "SUCCESS" in await run(promtool, "test", "rules", "tests/chart/alert_cases.yaml")


async def test_no_api_is_open_without_tokens(helm):
    objects = await render(helm, "logLevel=info")
    assert {name for kind, name in objects if kind == "Service"} <= {
        "trimtab-nats",
        "trimtab-routes",
        "trimtab-gameserver",
    }
    workbench = objects["Deployment", "trimtab-workbench"]
    assert (workbench["spec"]["replicas"], list(settings_of(workbench))) == (1, ["TRIMTAB_LISTEN", "TRIMTAB_LOG_LEVEL"])


async def test_each_listener_gets_its_service_policy_and_secret(helm):
    objects = await render(
        helm,
        "workbench.tokenSecret=a,gameserver.tokenSecret=b,gameserver.kedaNamespace=keda,"
        "console.tokenSecret=c,"
        "horizontal.webhook.enabled=true,horizontal.jobs.namespaces={shop},simulator.schedulerConfig.parallelism=2",
    )
    for name, ports, secret in (
        ("trimtab-workbench", [1212], "a"),
        ("trimtab-gameserver", [8081, 6000, 8082], "b"),
        ("trimtab-horizontal", [9090, 9443], "trimtab-horizontal-webhook"),
    ):
        assert [each["port"] for each in objects["Service", name]["spec"]["ports"]] == ports
        assert [rule["ports"][0]["port"] for rule in objects["NetworkPolicy", name]["spec"]["ingress"]] == ports
        volumes = objects["Deployment", name]["spec"]["template"]["spec"]["volumes"]
        assert [each["secret"]["secretName"] for each in volumes if "secret" in each] == [secret]
    console = objects["Deployment", "trimtab-console"]
    volumes = console["spec"]["template"]["spec"]["volumes"]
    assert {each["name"]: each["secret"]["secretName"] for each in volumes if "secret" in each} == {
        "tokens": "c",
        "workbench": "a",
    }
    assert settings_of(console)["TRIMTAB_WORKBENCH_URL"] == "http://trimtab-workbench:1212"
    assert objects["Service", "trimtab-console"]["spec"]["publishNotReadyAddresses"]
    assert objects["ConfigMap", "trimtab-simulator"]["data"] == {"scheduler.yaml": "parallelism: 2"}


async def test_a_service_that_is_off_leaves_its_api_to_another_project(helm):
    objects = await render(helm, "gameserver.enabled=false")
    assert not [name for _, name in objects if name.endswith("game.kruise.io")]
    assert settings_of(objects["Deployment", "trimtab-watcher"])["TRIMTAB_IGNORED_GROUPS"] == "game.kruise.io"
