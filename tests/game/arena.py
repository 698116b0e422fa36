"""A namespace of one test's own, with a set named `lobby`, and the ways to edit it and to look at it."""

import asyncio
import itertools
import json
from functools import partial

import aiohttp

from tests.game.manifests import game_server_set
from tests.waiting import eventually
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER, WHOLE_SET
from trimtab.api.kinds import POD, SERVICE
from trimtab.api.meta import Key, find_condition
from trimtab_sandbox import manifests
from trimtab_sandbox.nodes.exec_api import EXEC
from trimtab_sandbox.nodes.informer import Informer

_numbers = itertools.count(1)


def scenario(function):
    """Makes a test of a function of an Arena, which runs beside its module's other scenarios."""

    async def test(scenarios):
        await scenarios[function]

    test.scenario = function
    return test


class Watch:
    """Every version of every pod, GameServer, set and Service, straight from the API server."""

    def __init__(self, kube):
        self.pods, self.games, self.sets, self.services = self._all = [
            Informer(kube, kind) for kind in (POD, GAME_SERVER, WHOLE_SET, SERVICE)
        ]

    async def __aenter__(self):
        self._tasks = [asyncio.create_task(each.run()) for each in self._all]
        await asyncio.gather(*(each.listed.wait() for each in self._all))
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class Arena:
    def __init__(self, sandbox, watch):
        self.sandbox, self.kube, self.watch, self.name = sandbox, sandbox.kube, watch, f"game-{next(_numbers)}"
        self.set_key = Key(self.name, "lobby")

    async def __aenter__(self):
        await self.apply(manifests.manifest("v1", "Namespace", self.name))
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        return self

    async def __aexit__(self, *_):
        # Deleting the namespace would cost more CPU than most tests do.
        await self.http.close()
        await self.kube.request("DELETE", WHOLE_SET.path(self.name))

    async def apply(self, *objects):
        await manifests.apply(self.kube, objects)

    async def add(self, api_version, kind, name, **fields):
        await self.apply(manifests.manifest(api_version, kind, name, self.name, **fields))

    async def create(self, replicas, **options):
        await self.apply(game_server_set(self.name, replicas, **options))

    async def start(self, replicas, **options):
        """Create the set, and return its pods' UIDs once all are Ready."""
        await self.create(replicas, **options)
        await self.until(lambda: list(self.states().values()), lambda states: states == ["Ready"] * replicas)
        await self.settled()
        return self.uids()

    async def edit(self, **spec):
        self.watch.sets.advance(await self.kube.patch(WHOLE_SET, self.set_key, {"spec": spec}))

    async def set_template(self, metadata=None, **container):
        spec = self.owner().spec.game_server_template.spec
        containers = [spec["containers"][0] | container, *spec["containers"][1:]]
        await self.edit(gameServerTemplate={"spec": {"containers": containers}, "metadata": metadata or {}})

    async def edit_game(self, id_, labels=None, annotations=None, **spec):
        await self.until(partial(self.game, id_))  # it may come after its pod
        body = {"metadata": {"labels": labels or {}, "annotations": annotations or {}}, "spec": spec}
        self.watch.games.advance(await self.kube.patch(GAME_SERVER, self.key(id_), body))

    async def edit_pod(self, id_, **metadata):
        await self.kube.patch(POD, self.key(id_), {"metadata": metadata})

    async def script(self, id_, **commands):
        """What each command does in this virtual pod."""
        await self.edit_pod(id_, annotations={EXEC: json.dumps(commands)})

    async def fail_pod(self, id_):
        await self.kube.patch(POD, self.key(id_), {"status": {"phase": "Failed", "reason": "Evicted"}}, "status")

    async def delete(self, kind, id_):
        await self.kube.request("DELETE", kind.path(*self.key(id_)))

    async def read(self, path):
        return json.loads(await self.kube.request("GET", path))

    async def post(self, route, body, *, process="gameserver"):
        address = self.sandbox.describe().ports[process]["api"]
        async with self.http.post(f"http://{address}/v1/{route}", json=body) as response:
            return response.status, await response.json()

    async def allocate(self, request_id, *, route="allocate", **fields):
        status, reply = await self.post(route, {"namespace": self.name, "requestId": request_id, **fields})
        assert status == 200, reply
        return reply

    async def take(self, request_id, **fields):
        """Allocate a server that is Ready, though the allocator may not have heard yet. Returns its id."""
        reply = await self.until(partial(self.allocate, request_id, **fields), lambda r: r["state"] == "Allocated")
        return reply["id"]

    def key(self, id_):
        return Key(self.name, f"lobby-{id_}")

    def owner(self):
        return self.watch.sets.get(self.set_key)

    def pod(self, id_):
        return self.watch.pods.get(self.key(id_))

    def game(self, id_):
        return self.watch.games.get(self.key(id_))

    def service(self, id_):
        return self.watch.services.get(self.key(id_))

    def pods(self):
        return _by_id(self.watch.pods.in_namespace[self.name])

    def games(self):
        return _by_id(self.watch.games.in_namespace[self.name])

    def ids(self):
        return list(self.pods())

    def uids(self):
        return {id_: pod.metadata.uid for id_, pod in self.pods().items()}

    def images(self):
        running = {id_: pod.container_status("game") for id_, pod in self.pods().items()}
        return {id_: status.image for id_, status in running.items() if status}

    def states(self):
        return {id_: game.status.current_state for id_, game in self.games().items()}

    def ops_state(self, id_):
        return self.game(id_) and self.game(id_).ops_state

    def label(self, id_, key):
        return self.pod(id_) and self.pod(id_).metadata.labels.get(key)

    def annotation(self, id_, key):
        return self.pod(id_) and self.pod(id_).metadata.annotations.get(key)

    def history(self, id_, value_of):
        """A list that grows by each new value that the pod takes."""
        values = []

        def note(pod):
            if pod.key == self.key(id_) and pod is self.pod(id_) and values[-1:] != [value_of(pod)]:
                values.append(value_of(pod))

        self.watch.pods.on_change(note)
        return values

    def managed(self):
        return self.owner().metadata.annotations.get(keys.MANAGED_IDS)

    async def until(self, probe, holds=bool, **options):
        try:
            return await eventually(probe, holds, **options)
        except AssertionError as error:
            error.add_note(f"in {self.name}: {self.states()}, {self.owner() and self.owner().status}")
            raise

    async def becomes(self, expected, probe, *arguments):
        await self.until(partial(probe, *arguments), lambda value: value == expected)

    async def condition(self, type_, reason=None):
        """Wait for the set's present generation to have this condition, and return it."""

        def current():
            owner = self.owner()
            found = owner and find_condition(owner.status.conditions, type_)
            return found if found and found.observed_generation == owner.metadata.generation else None

        return await self.until(current, lambda c: c and (c.reason == reason if reason else c.status == "True"))

    async def settled(self):
        """Wait until the set is Ready and its pods are seen as they are, since one watch can overtake another."""
        await self.condition("Ready")
        await self.until(self._sees_every_pod_as_it_is)

    async def _sees_every_pod_as_it_is(self):
        return _by_id(await self.kube.list(POD, self.name)) == self.pods()

    async def event(self, reason):
        """Wait for an event with this reason, and return the messages of all that have it."""

        async def messages():
            found = await self.read(f"/api/v1/namespaces/{self.name}/events?fieldSelector=reason%3D{reason}")
            await asyncio.sleep(0 if found["items"] else 0.4)
            return [event["message"] for event in found["items"]]

        return await self.until(messages)

    def writes(self):
        """What the gameserver service asked of the API server here, from its audit log."""
        lines = self.sandbox.plane.audit_log.read_text().rpartition("\n")[0].splitlines()
        return [json.loads(line) for line in lines if f"/namespaces/{self.name}/" in line and "gameserver" in line]


def _by_id(objects):
    return dict(sorted((int(each.key.name.rpartition("-")[2]), each) for each in objects if "lobby-" in each.key.name))
