"""`status`, `top` and `explain` need only a kubeconfig. `tests/e2e` has the port-forward to a real pod."""

import base64
import json
import os
from functools import partial

import pytest

from tests.commands import attempt_trimtab, run_trimtab
from tests.waiting import eventually
from trimtab.api.meta import Key
from trimtab_cli.finding.reach import service_behind
from trimtab_deploy.bus_address import INSTALLATION, LABELS, RELEASE_LABEL
from trimtab_sandbox.manifests import RBAC


def alone(kubeconfig):
    return {k: v for k, v in os.environ.items() if not k.startswith("TRIMTAB_")} | {"KUBECONFIG": str(kubeconfig)}


@pytest.fixture
async def install(site):
    """Says that a release is installed in the test's namespace."""
    yield lambda **data: site.add(
        "v1", "ConfigMap", "second-bus", metadata={"labels": LABELS | {RELEASE_LABEL: "second"}}, data=data
    )
    await site.kube.request("DELETE", INSTALLATION.path(site.name))


async def test_the_commands_find_a_sandboxs_bus(site):
    await site.deploy(cpu="300m", mode="Preview")
    trimtab = partial(run_trimtab, env=alone(site.sandbox.plane.kubeconfig))
    await eventually(partial(trimtab, "status"), lambda text: "resizer" in text)
    await eventually(partial(trimtab, "top", "-n", site.name), lambda text: site.name in text)
    await eventually(partial(trimtab, "explain", "sla/web", "-n", site.name), lambda text: "sla/web: " in text)


async def test_the_viewers_password_is_read_from_its_secret(site, install):
    await site.deploy(cpu="300m", mode="Preview")
    await install(url=site.sandbox.describe().nats, auth="password", secret="bus")
    trimtab = partial(attempt_trimtab, env=alone(site.sandbox.plane.kubeconfig))
    several = await trimtab("status")
    assert several.code == 2
    assert f"{site.name}/second" in several.errors
    assert "choose one with --release" in several.errors
    assert f"there is no Secret {site.name}/bus" in (await trimtab("status", f"--release={site.name}")).errors

    password = (site.sandbox.directory.path / "pki" / "viewer").read_bytes()
    await site.add("v1", "Secret", "bus-viewer", data={"viewer": base64.b64encode(password).decode()})
    for command in (["status"], ["top"], ["explain", "sla/web", "-n", site.name]):
        await eventually(partial(trimtab, *command, f"--release={site.name}/second"), lambda got: got.code == 0)


async def test_each_missing_permission_is_named(site, install, tmp_path):
    await install(url="nats://bus:4222", auth="password", secret="bus")
    await site.add("v1", "Secret", "bus-viewer", stringData={"viewer": "unused"})
    await site.add("v1", "Service", "bus", spec={"selector": {"app": "absent"}, "ports": [{"port": 4222}]})
    config = json.loads(site.sandbox.plane.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "ann"
    config["contexts"][0]["context"]["namespace"] = site.name
    (tmp_path / "config").write_text(json.dumps(config))
    status = partial(attempt_trimtab, "status", env=alone(tmp_path / "config"))
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "ann"}
    await site.add(RBAC, "RoleBinding", "ann", roleRef=role, subjects=[{"kind": "User", "name": "ann"}])

    rules = []
    for resource, verb in (("configmaps", "list"), ("secrets", "get"), ("services", "get"), ("pods", "list")):
        refused = await eventually(status, lambda got, resource=resource: resource in got.errors)
        assert (refused.code, len(refused.errors.splitlines())) == (1, 1)
        assert "-viewer" in refused.errors.partition("ask for the Role")[2]
        rules.append({"apiGroups": [""], "resources": [resource], "verbs": [verb]})
        await site.add(RBAC, "Role", "ann", rules=rules)
    await eventually(status, lambda got: f"the Service {site.name}/bus has no ready pod" in got.errors)


HOSTS = {
    "bus": Key("home", "bus"),
    "bus.nats": Key("nats", "bus"),
    "bus.nats.svc.cluster.local": Key("nats", "bus"),
    "bus-0.routes.nats.svc": Key("nats", "routes"),
    "nats.corp.example": None,
    "localhost": None,
    "10.0.0.1": None,
    "fd00::1": None,
}


@pytest.mark.parametrize(("host", "service"), HOSTS.items())
def test_which_hosts_are_services(host, service):
    assert service_behind(host, "home") == service
