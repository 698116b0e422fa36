"""The services that resize, a three-node NATS cluster and a sandbox cluster, as containers on a private network."""

import asyncio
import json
import subprocess
import uuid
from contextlib import ExitStack
from functools import partial

from testcontainers.core.container import DockerContainer
from testcontainers.core.network import Network

from tests.programs import attempt, run
from tests.waiting import eventually

SHARED = "/var/lib/trimtab"
SERVERS = ("nats-1", "nats-2", "nats-3")
SERVICES = ("watcher", "collector", "recommender", "contention", "resizer", "aggregator")
_GET = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", 8080)
connection.request("GET", sys.argv[1])
print(connection.getresponse().read().decode())
"""
_NATS_CONFIG = """
jetstream { store_dir: /tmp }
http_port: 8222
include users.conf
cluster {
  name: trimtab
  port: 6222
  include routes.conf
}
"""


async def at_last(probe, holds=bool):
    """`eventually`, for a probe that starts programs in a container. Run without a rest, it would take a core."""

    async def after_a_rest():
        await asyncio.sleep(1)
        return await probe()

    return await eventually(after_a_rest, holds, within=120)


class Stack(ExitStack):
    async def start(self, nats_image):
        self.containers, self._volume = {}, f"trimtab-test-{uuid.uuid4().hex[:8]}"
        # Internal: nothing on it has a route to anywhere else.
        self.network = self.enter_context(Network(docker_network_kw={"internal": True}))
        routes = " ".join(f"--route={server}:6222" for server in SERVERS)
        setup = f"trimtab bus-users --folder={SHARED} --into={SHARED} {routes} && cat >{SHARED}/nats.conf"
        await run(
            "docker",
            "run",
            "--rm",
            "-i",
            "--network=none",
            f"--volume={self._volume}:{SHARED}",
            "--entrypoint=sh",
            "trimtab:dev",
            "-c",
            setup,
            stdin=_NATS_CONFIG,
        )
        self.callback(lambda: subprocess.run(["docker", "volume", "rm", self._volume], check=True, capture_output=True))

        for server in SERVERS:
            self._start(server, nats_image, ["--config", f"{SHARED}/nats.conf", "--name", server], user="65532")
        flags = [f"--state={SHARED}/sandbox", f"--share={SHARED}", "--host=sandbox", "--period=1"]
        entrypoint = ["python", "-m", "trimtab_sandbox.container"]
        self._start(
            "sandbox",
            "trimtab-sandbox:dev",
            flags,
            user="root",
            entrypoint=entrypoint,
            cap_add=["NET_ADMIN", "SETGID", "SETUID"],
        )
        await at_last(partial(asyncio.to_thread, self.logs, "sandbox"), lambda text: "is ready" in text)
        for name in SERVICES:
            self.service(name)

    def service(self, name, alias=None, **settings):
        defaults = {
            "listen": "127.0.0.1:8080",
            "kubeconfig": f"{SHARED}/{name}.kubeconfig",
            "nats_url": ",".join(SERVERS),
            "nats_user": name,
            "nats_password_file": f"{SHARED}/{name}",
            "stream_replicas": "3",
            "period": "1",
        }
        environment = {f"TRIMTAB_{key.upper()}": value for key, value in (defaults | settings).items()}
        self._start(alias or name, "trimtab:dev", ["run", name], environment)

    def docker(self, name):
        return self.containers[name].get_wrapped_container()

    def logs(self, name):
        return self.docker(name).logs().decode()

    def execute(self, name, *command, stdin=""):
        return attempt("docker", "exec", "-i", "--user=65532", self.docker(name).id, *command, stdin=stdin)

    async def get(self, name, path):
        return (await self.execute(name, "python", "-c", _GET, path)).output.strip()

    async def kubectl(self, *arguments, stdin=""):
        flags = [f"--kubeconfig={SHARED}/sandbox/kubeconfig", "--cache-dir=/tmp/kubectl"]
        result = await self.execute("sandbox", "kubectl", *flags, *arguments, stdin=stdin)
        assert result.code == 0, result.errors
        return result.output

    async def resizes(self):
        """The CPU of each resize that the API server accepted, by pod."""
        records = map(
            json.loads, (await self.execute("sandbox", "cat", f"{SHARED}/sandbox/audit.log")).output.splitlines()
        )
        accepted = (
            each
            for each in records
            if each["objectRef"].get("subresource") == "resize" and each["responseStatus"]["code"] == 200
        )
        return [
            (each["objectRef"]["name"], each["requestObject"]["spec"]["containers"][0]["resources"]["limits"]["cpu"])
            for each in accepted
        ]

    async def resizes_after(self, seconds):
        """The audit log forgets nothing, so one look at the end of a stretch sees all of it."""
        await asyncio.sleep(seconds)
        return await self.resizes()

    async def leader_of(self, stream):
        page = await self.execute(SERVERS[0], "wget", "-q", "-O-", "http://127.0.0.1:8222/jsz?streams=true")
        streams = json.loads(page.output)["account_details"][0]["stream_detail"]
        return next(each["cluster"]["leader"] for each in streams if each["name"] == stream)

    def _start(self, name, image, command, environment=None, **options):
        locked_down = {"read_only": True, "cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
        container = DockerContainer(image, command=command, env=environment, **locked_down, **options)
        container.with_network(self.network).with_network_aliases(name).with_tmpfs_mount("/tmp")
        self.containers[name] = self.enter_context(container.with_volume_mapping(self._volume, SHARED, "rw"))
