"""The Agones SDK's calls, through real sidecars that run beside virtual pods."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tests.game import sdk_clients as codes
from tests.game.arena import scenario
from tests.game.manifests import network, rolling
from tests.game.sdk_clients import Grpc, Rest, Sidecar, code_of
from tests.waiting import throughout
from trimtab.api.game import keys
from trimtab.api.game.capacity import Counter
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.kinds import NAMESPACE, POD
from trimtab.api.meta import Key
from trimtab.kube.client import ApiError
from trimtab_sandbox.sdk_sidecar import sidecar_arguments

NO_HEALTH = {"health": {"disabled": True}}
LAST_ALLOCATED = "agones.dev/last-allocated"
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
PLACES = {"counters": {"rooms": {"capacity": 3}}, "lists": {"players": {"capacity": 2}}}


async def create(arena, replicas=1, sdk=NO_HEALTH, **options):
    await arena.create(replicas, sdkServer=sdk, **PLACES, **options)
    await arena.until(lambda: len(arena.games()) == replicas and arena.pod(0).running)


async def arguments_of(arena, id_=0):
    folder = arena.sandbox.directory.path / "pki"
    return await arena.until(partial(sidecar_arguments, arena.kube, arena.key(id_), folder))


@asynccontextmanager
async def playing(arena, transport=Rest, arguments=None):
    async with (
        Sidecar(arena.sandbox.directory.path, arguments or await arguments_of(arena)) as sidecar,
        transport.to(sidecar) as game,
    ):
        yield game


@asynccontextmanager
async def running(job):
    task = asyncio.create_task(job)
    try:
        yield task
    finally:
        task.cancel()


async def replaced(arena, uid):
    await arena.until(lambda: arena.uids()[0] != uid and arena.games()[0].metadata.annotations[keys.POD_UID] != uid)
    await arena.becomes("None", arena.ops_state, 0)
    assert arena.owner().spec.replicas == 1


async def last_allocated(game):
    return (await game.call("GetGameServer"))["object_meta"]["annotations"][LAST_ALLOCATED]


async def assert_protected(arena):
    with pytest.raises(ApiError) as refusal:
        await arena.kube.request(
            "POST",
            POD.path(*arena.key(0), "eviction"),
            {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "lobby-0"}},
        )
    assert refusal.value.code == 429


async def whole_life(arena, transport, **options):
    port = {"name": "default", "containerPort": 7777, "protocol": "UDP"}
    hosted = network("HostPort", ContainerPorts="game:7777/UDP")
    await create(arena, container={"ports": [port]}, network=hosted, **options)
    uid, seen = arena.uids()[0], []

    async def watch():
        async for server in game.watch():
            if seen[-1:] != [server["status"]["state"]]:
                seen.append(server["status"]["state"])

    async with playing(arena, transport) as game, running(watch()):
        status = await arena.until(game.status, lambda found: found["address"] and seen)
        assert status["ports"] == [{"name": "default", "port": arena.pod(0).spec.containers[0].ports[0].host_port}]
        assert (await arena.allocate("early"))["state"] == "UnAllocated"

        await game.health()
        await game.call("Ready")
        await game.call("SetLabel", key="mode", value="duel")
        await game.call("SetAnnotation", key="motd", value="héllo, world")
        selectors = [{"matchLabels": {"agones.dev/sdk-mode": "duel"}}]
        await arena.take("first", selectors=selectors, metadata={"annotations": {"example.com/map": "harbour"}})
        await arena.becomes("Allocated", game.state)
        about = (await game.call("GetGameServer"))["object_meta"]
        assert about["labels"]["agones.dev/fleet"] == "lobby"
        assert about["annotations"]["example.com/map"] == "harbour"
        await arena.take("backfill", selectors=[{"gameServerState": "Allocated"}])
        await arena.until(lambda: last_allocated(game), lambda time: time > about["annotations"][LAST_ALLOCATED])
        await arena.becomes("héllo, world", lambda: arena.game(0).metadata.annotations["agones.dev/sdk-motd"])

        assert await game.count("rooms", countDiff=3) == {"name": "rooms", "count": "3", "capacity": "3"}
        assert await code_of(game.count("rooms", countDiff=1)) == codes.OUT_OF_RANGE
        assert (await game.count("rooms", capacity=2))["count"] == "2"
        await game.count("rooms", count=0)
        for player in ("ana", "bo"):
            await game.call("AddListValue", name="players", value=player)
        assert await code_of(game.call("AddListValue", name="players", value="cy")) == codes.OUT_OF_RANGE
        await game.set_list("players", capacity=5)
        await game.call("RemoveListValue", name="players", value="ana")
        assert await game.call("GetList", name="players") == {"name": "players", "capacity": "5", "values": ["bo"]}
        await arena.becomes(("bo",), lambda: arena.game(0).spec.lists["players"].values)
        assert arena.game(0).spec.counters["rooms"] == Counter(0, 2)

        await game.call("Ready")
        await arena.until(lambda: keys.ALLOCATION_ID not in arena.game(0).metadata.labels)
        await game.call("Reserve", seconds=0)
        await assert_protected(arena)
        assert (await arena.allocate("second"))["state"] == "UnAllocated"
        await game.call("Reserve", seconds=1)
        await arena.becomes("Ready", game.state)
        await game.call("Allocate")
        await assert_protected(arena)

        await game.call("Shutdown")
        await game.call("Ready")  # too late, and no error
        await replaced(arena, uid)
        assert seen == ["Scheduled", "Ready", "Allocated", "Ready", "Reserved", "Ready", "Allocated", "Shutdown"]
    await arena.until(lambda: "agones.dev/sdk-mode" not in arena.game(0).metadata.labels)
    assert (await arena.allocate("third"))["state"] == "UnAllocated"


@scenario
async def test_a_whole_life_over_grpc(arena):
    await whole_life(arena, Grpc)


@scenario
async def test_a_whole_life_over_rest_with_a_game_server_that_outlives_its_pod(arena):
    await whole_life(arena, Rest, template={"reclaimPolicy": "Delete"})


@scenario
async def test_a_game_that_stops_sending_health_is_replaced(arena):
    await create(arena, sdk={"health": {"initialDelaySeconds": 0, "periodSeconds": 1, "failureThreshold": 2}})
    uid = arena.uids()[0]
    folder = f"--dir={arena.sandbox.directory.path}"
    await arguments_of(arena)  # by then the namespace has its ServiceAccount
    async with playing(arena, arguments=["sandbox", "sdk", "lobby-0", "-n", arena.name, folder]):
        assert "Health" in (await arena.event("Unhealthy"))[0]
        await replaced(arena, uid)


@scenario
async def test_a_new_image_must_say_ready_again_and_a_crash_is_replaced(arena):
    await create(arena, updateStrategy=rolling("InPlaceOnly"))
    uid = arena.uids()[0]
    async with playing(arena) as game:
        await game.call("Ready")
        await arena.becomes({0: "Ready"}, arena.states)
        await asyncio.sleep(1)  # a container's times are whole seconds
        await arena.set_template(image="game:2")
        await arena.becomes("Scheduled", game.state)
        await arena.becomes({0: "NotReady"}, arena.states)
        await game.call("Ready")
        await arena.take("match")
        assert arena.uids()[0] == uid

        status = (await arena.read(POD.path(*arena.key(0))))["status"]["containerStatuses"][0]
        later = datetime.now(UTC) + timedelta(seconds=1)
        status |= {"restartCount": 2, "state": {"running": {"startedAt": later}}}
        await arena.kube.patch(POD, arena.key(0), {"status": {"containerStatuses": [status]}}, "status")
        await replaced(arena, uid)


class Relay:
    """A link between a sidecar and the service that can be cut, or can lose the replies."""

    def __init__(self, address):
        self._address, self._writers, self.cut, self.loses_replies = address.split(":"), set(), False, False

    async def serve(self, reader, writer):
        if self.cut:
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection(*self._address)
        self._writers |= {writer, far_writer}
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer, replies=True))
        return None

    def break_off(self):
        self.cut = True
        for writer in self._writers:
            writer.close()

    async def _copy(self, reader, writer, *, replies=False):
        with suppress(ConnectionError):
            while (data := await reader.read(65536)) and not (replies and self.loses_replies):
                writer.write(data)
        writer.close()


@scenario
async def test_a_game_plays_on_through_an_outage(arena):
    await create(arena)
    uid, relay = arena.uids()[0], Relay(arena.sandbox.describe().ports["gameserver-2"]["sdk"])
    listener = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
    arguments = [each for each in await arguments_of(arena) if not each.startswith("--url=")]
    arguments.append(f"--url=http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
    async with playing(arena, Grpc, arguments) as game:
        await game.call("Ready")
        await arena.becomes({0: "Ready"}, arena.states)

        relay.loses_replies = True
        assert (await game.count("rooms", countDiff=1))["count"] == "1"
        await arena.becomes(1, lambda: arena.game(0).spec.counters["rooms"].count)
        await asyncio.sleep(1)  # it is sent again meanwhile

        relay.break_off()
        await game.health()
        await game.call("Ready")
        await game.call("AddListValue", name="players", value="ana")
        assert await code_of(game.call("AddListValue", name="players", value="ana")) == codes.ALREADY_EXISTS
        async with running(game.call("Allocate")) as allocating:
            await throughout(2, allocating.done, lambda done: not done)
            await arena.take("later")
            relay.cut = relay.loses_replies = False
            await arena.until(allocating.done)
            allocating.result()

        await arena.becomes(("ana",), lambda: arena.game(0).spec.lists["players"].values)
        stored = await arena.kube.get(GAME_SERVER, arena.key(0))
        assert (stored.spec.counters["rooms"].count, stored.metadata.labels[keys.ALLOCATION_ID]) == (1, "later")

        await arena.delete(GAME_SERVER, 0)
        await arena.until(lambda: arena.game(0) and arena.game(0).metadata.uid != stored.metadata.uid)
        await arena.becomes({0: "Ready"}, arena.states)
        assert (await game.state(), arena.uids()[0]) == ("Allocated", uid)
    listener.close()


@scenario
async def test_a_token_reaches_only_the_server_of_its_own_pod_even_a_restricted_one(arena):
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    await arena.kube.patch(NAMESPACE, Key("", arena.name), restricted)
    await create(arena, 2, container={"securityContext": RESTRICTED})
    url = f"http://{arena.sandbox.describe().ports['gameserver']['sdk']}/v1/server"
    path = f"/api/v1/namespaces/{arena.name}/serviceaccounts/default/token"

    async def ask(token):
        async with arena.http.get(url, headers={"Authorization": f"Bearer {token}"}) as response:
            return response.status, (await response.json()).get("view", {}).get("name")

    async def token(**spec):
        return json.loads(await arena.until(partial(arena.kube.request, "POST", path, {"spec": spec})))["status"][
            "token"
        ]

    pod = {"kind": "Pod", "name": "lobby-1"}
    own = await token(audiences=["trimtab.io/sdk"], boundObjectRef=pod)
    await arena.becomes((200, "lobby-1"), ask, own)
    for other in ("", "a-guess", await token(boundObjectRef=pod), await token(audiences=["trimtab.io/sdk"])):
        assert await ask(other) == (401, None)

    uid = arena.uids()[1]
    await arena.delete(POD, 1)
    await arena.until(lambda: arena.uids()[1] != uid)
    await arena.until(partial(ask, own), lambda answer: answer[0] in (401, 403))
