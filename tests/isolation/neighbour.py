"""A tenant with nothing odd about it, and the proof that every service and command still serves it."""

import asyncio
import itertools
import json
from functools import partial

from tests.commands import attempt_trimtab
from tests.game.manifests import game_server_set, sized
from tests.integration.site import Site, fetch
from tests.unit.horizontal.specs import static
from tests.waiting import eventually
from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import DEPLOYMENT, NODE, SLA
from trimtab.api.meta import Key
from trimtab.messages.questions import FIT, FitRequest
from trimtab_sandbox.workload import Workload

NODE_NAME = "neighbour"
soon = partial(eventually, within=120, every=0.25)


class Neighbour(Site):
    def __init__(self, sandbox, bus):
        super().__init__(sandbox, NODE_NAME)
        self.bus, self._turns, self._pids = bus, itertools.count(), dict(sandbox.supervisor.pids)

    async def __aenter__(self):
        await super().__aenter__()
        room = {"cpu": "2000", "memory": "100Ti", "pods": "2000"}
        await self.kube.patch(NODE, Key("", self.name), {"status": {"capacity": room, "allocatable": room}}, "status")
        await self.apply(*self.workload(rate=1).manifests(), self.workload("shop", cpu="100m").deployment())
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
        spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9, "portraitProviders": [static(1)]}
        await self.add(IHPA.api_version, IHPA.name, "shop", spec=spec)
        pod = {"nodeName": self.name}
        await self.apply(game_server_set(self.name, 1, container={"resources": sized("50m")}, pod=pod))
        return self

    async def is_served(self):
        """It asks each service for something new, and waits until that is done."""
        count = 1 + next(self._turns) % 2
        await asyncio.gather(
            self._resized(300 * count), self._scaled(count), self._fleet_scaled(count), self._answered()
        )
        assert self.sandbox.supervisor.pids == self._pids, "a process has been restarted"

    async def commands_work(self, *namespaces):
        """Those that change something do so in a dry run. A traceback raises here."""
        recording = self.sandbox.directory.path / "recording.jsonl"
        recording.unlink(missing_ok=True)
        for arguments in (
            ("simulate", "--live"),
            ("pause", "--all", "--dry-run"),
            ("resume", "--all", "--dry-run"),
            ("recommend", "-n", self.name),
            ("suggest", "deployment/web", "-n", self.name, "--watch=0"),
            ("record", f"--path={recording}", "--duration=0.5"),
        ):
            await soon(partial(self.command, *arguments), lambda result: result.code == 0, every=1)
        # These find fault with the odd tenants, as they should.
        assert "Kubernetes" in (await self.command("doctor")).output
        plan = (await self.command("release", "--all", "--dry-run")).output
        assert self.name in plan
        assert "planning failed" not in plan
        for namespace in namespaces:
            await self.command("recommend", "-n", namespace)
            await self.command("suggest", "deployment/web", "-n", namespace, "--watch=0")
        assert self.name in (await self.on_the_bus("top")).output
        await soon(self.trimtab_status, lambda status: status["healthy"])

    def command(self, *arguments):
        return attempt_trimtab(*arguments, f"--kubeconfig={self.sandbox.plane.kubeconfig}")

    def on_the_bus(self, *arguments):
        password = self.sandbox.directory.path / "pki" / "cli"
        login = f"--nats-url={self.sandbox.describe().nats}", "--nats-user=cli", f"--nats-password-file={password}"
        return attempt_trimtab(*arguments, *login)

    async def trimtab_status(self):
        return json.loads((await self.on_the_bus("status", "--output=json")).output)

    async def _resized(self, millicores):
        """A pod shrinks only while it is measured, so this takes the whole loop."""
        await self.edit(minResources={"cpu": f"{millicores}m"}, maxResources={"cpu": f"{millicores}m"})
        await soon(self.size, lambda size: size and size.cpu.request == millicores)
        await soon(
            partial(self._get, SLA, "web"), lambda sla: sla.status.observed_generation == sla.metadata.generation
        )

    async def _scaled(self, count):
        await self.kube.patch(IHPA, Key(self.name, "shop"), {"spec": {"portraitProviders": [static(count)]}})
        await soon(partial(self._get, DEPLOYMENT, "shop"), lambda shop: shop.spec.replicas == count)

    async def _fleet_scaled(self, count):
        await self.kube.patch(GAME_SERVER_SET, Key(self.name, "lobby"), {"spec": {"replicas": count}})
        await soon(partial(self._get, GAME_SERVER_SET, "lobby"), lambda lobby: lobby.status.current_replicas == count)

    async def _answered(self):
        question, described = (
            FitRequest(Workload(name="new", namespace=self.name).deployment()),
            self.sandbox.describe(),
        )
        await soon(partial(self.bus.ask, FIT, question, 30))
        pages = [f"{url}/{page}" for url in described.health.values() for page in ("readyz", "metrics")]
        pages += [
            f"{described.console}/api/v1/{page}" for page in ("overview", "nodes", f"nodes/{self.name}", "fleets")
        ]
        for page in pages:
            await soon(partial(fetch, page), lambda reply: reply[0] == 200)

    def _get(self, kind, name):
        return self.kube.get(kind, Key(self.name, name))
