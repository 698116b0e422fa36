"""A kubeconfig means to trimtab what it means to kubectl. The real API server says whom it takes each for."""

import asyncio
import json
import sys
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tests.programs import run
from tests.waiting import eventually
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ApiError, Kube
from trimtab.kube.settings import KubeSettings

EXEC_API = "client.authentication.k8s.io/v1"
# It notes each run, and prints whatever the test has put beside it.
PLUGIN = f"""#!{sys.executable} -I
import os, pathlib, sys
here = pathlib.Path(__file__).parent
with (here / "runs").open("a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=runs)
print((here / "answer").read_text()) if (here / "answer").exists() else sys.exit("the session has ended")
"""


class Config:
    def __init__(self, sandbox, folder):
        self._sandbox, self.folder = sandbox, folder
        self._content = json.loads(sandbox.plane.kubeconfig.read_text())
        self.admin = self._content["users"][0]["user"]["token"]
        self.cluster = self._content["clusters"][0]["cluster"]

    def open(self, user):
        self._content["users"][0]["user"] = user
        (self.folder / "config").write_text(json.dumps(self._content))
        return Kube(KubeSettings(kubeconfig=str(self.folder / "config")), "test")

    def with_plugin(self, **fields):
        (self.folder / "plugin").write_text(PLUGIN)
        (self.folder / "plugin").chmod(0o700)
        return self.open({"exec": {"apiVersion": EXEC_API, "command": "./plugin", "interactiveMode": "Never"} | fields})

    def answer(self, token, seconds=None):
        end = {"expirationTimestamp": (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()} if seconds else {}
        answer = {"apiVersion": EXEC_API, "kind": "ExecCredential", "status": {"token": token} | end}
        (self.folder / "answer").write_text(json.dumps(answer))

    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines() if line]

    async def kubectls_identity(self):
        flags = f"--kubeconfig={self.folder / 'config'}", f"--cache-dir={self.folder}", "--output=json"
        return json.loads(await run(self._sandbox.plane.bin / "kubectl", "auth", "whoami", *flags))["status"][
            "userInfo"
        ]


@pytest.fixture
def config(sandbox, tmp_path):
    return Config(sandbox, tmp_path)


async def identity(kube):
    reply = await kube.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return json.loads(reply)["status"]["userInfo"]


async def test_impersonation_gives_the_other_users_identity_and_rights(config):
    extra = {"example.com/on call": ["yes", "today"]}
    other = {"as": "zoë", "as-uid": "17", "as-groups": ["readers", "night, shift"], "as-user-extra": extra}
    async with config.open({"token": config.admin} | other) as kube:
        found = await identity(kube)
        assert found == await config.kubectls_identity()
        assert (found["username"], found["uid"], found["extra"]) == ("zoë", "17", extra)
        with pytest.raises(ApiError, match="403"):
            await kube.request("GET", "/api/v1/nodes")
        with pytest.raises(ApiError, match="403"):
            async with kube.websocket("/api/v1/namespaces/default/pods/absent/exec", [], "v4.channel.k8s.io"):
                pass


async def test_a_token_file_is_read_again_and_outranks_a_token(config, sandbox):
    (file := config.folder / "token").write_text(f"{config.admin}\n")
    async with config.open({"tokenFile": "token", "token": "stale"}) as kube:
        assert await identity(kube) == await config.kubectls_identity()
        file.write_text(await sandbox.cluster.token("default", "default") + "\n")
        assert (await identity(kube))["username"] == "system:serviceaccount:default:default"
        file.unlink()
        assert (await identity(kube))["username"] == "system:serviceaccount:default:default"


async def test_a_plugin_beside_the_kubeconfig_is_told_what_kubectl_tells_it(config):
    config.cluster["extensions"] = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}]
    config.answer(config.admin, seconds=240)
    async with config.with_plugin(provideClusterInfo=True) as kube:
        for _ in range(21):
            await identity(kube)
    (ours,) = config.runs()
    await config.kubectls_identity()
    assert ours == config.runs()[-1]
    assert ours["spec"]["cluster"]["config"] == {"audience": "shop"}


async def test_a_refused_token_is_renewed_once_for_all_who_wait(config):
    config.answer("revoked")
    async with config.with_plugin() as kube:
        config.answer(config.admin)
        with pytest.raises(ApiError, match="401"):
            await identity(kube)
        await asyncio.gather(*(identity(kube) for _ in range(20)))
    assert [each["spec"] for each in config.runs()] == [{"interactive": False}] * 2


async def test_a_plugin_that_fails_later_is_an_outage(config):
    async def failure():
        try:
            await identity(kube)
        except UnavailableError as error:
            return str(error)

    config.answer(config.admin, seconds=1)
    async with config.with_plugin() as kube:
        (config.folder / "answer").unlink()
        assert "exited with 1 (the session has ended)" in await eventually(failure)
        config.answer(config.admin)
        await eventually(partial(identity, kube))


async def test_a_missing_plugin_gives_its_hint(config):
    with pytest.raises(InputError, match=r"it is not installed\. Ask the platform team"):
        await config.with_plugin(command="./absent", installHint="Ask the\nplatform team").__aenter__()
