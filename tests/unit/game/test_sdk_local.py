"""The SDK's wire formats and status codes, against the local mode."""

import asyncio
import json
import sys
from types import SimpleNamespace

import pytest

from tests.docs import example
from tests.game import sdk_clients as codes
from tests.game.sdk_clients import Grpc, Rest, Sidecar, code_of
from tests.programs import TRIMTAB, attempt, run
from tests.waiting import eventually
from trimtab.runtime.grpc import serving_grpc
from trimtab.runtime.health import serving
from trimtab_sandbox.supervisor import free_port
from trimtab_sdk.calls import Sdk
from trimtab_sdk.grpc_api import GrpcApi
from trimtab_sdk.local import LocalServer
from trimtab_sdk.rest_api import rest_app


@pytest.fixture(scope="module")
async def shared(tmp_path_factory):
    """For calls that leave its counters and lists alone."""
    async with Sidecar(tmp_path_factory.mktemp("sdk"), ["run", "sdk", "--local"]) as sidecar:
        yield sidecar


@pytest.fixture
async def rest(shared):
    async with Rest.to(shared) as client:
        yield client


def counter(name="rooms", **fields):
    return "UpdateCounter", {"counterUpdateRequest": {"name": name, **fields}}


def players(mask, name="players", **fields):
    return "UpdateList", {"list": {"name": name, **fields}, "update_mask": mask}


REFUSALS = {
    "an unknown counter": (("GetCounter", {"name": "doors"}), codes.NOT_FOUND),
    "a change to one": (counter("doors", countDiff=1), codes.NOT_FOUND),
    "a count over the capacity": (counter(count=11), codes.OUT_OF_RANGE),
    "an increment over it": (counter(countDiff=10), codes.OUT_OF_RANGE),
    "the largest increment": (counter(countDiff=2**63 - 1), codes.OUT_OF_RANGE),
    "a count over its new capacity": (counter(count=5, capacity=4), codes.OUT_OF_RANGE),
    "a decrement under 0": (counter(countDiff=-2), codes.OUT_OF_RANGE),
    "a negative capacity": (counter(capacity=-1), codes.OUT_OF_RANGE),
    "a change of nothing": (counter(), codes.INVALID_ARGUMENT),
    "an unknown list": (("GetList", {"name": "guests"}), codes.NOT_FOUND),
    "a value for one": (("AddListValue", {"name": "guests", "value": "a"}), codes.NOT_FOUND),
    "a repeated value": (("AddListValue", {"name": "players", "value": "test0"}), codes.ALREADY_EXISTS),
    "a missing value": (("RemoveListValue", {"name": "players", "value": "a"}), codes.NOT_FOUND),
    "a list's capacity over 1000": (players("capacity", capacity=1001), codes.OUT_OF_RANGE),
    "a huge value": (("AddListValue", {"name": "players", "value": "x" * 300_000}), codes.RESOURCE_EXHAUSTED),
    "an empty key": (("SetLabel", {"value": "a"}), codes.INVALID_ARGUMENT),
    "a key with a space": (("SetAnnotation", {"key": "a b"}), codes.INVALID_ARGUMENT),
    "a key with a prefix": (("SetLabel", {"key": "example.com/a"}), codes.INVALID_ARGUMENT),
    "a key that its prefix makes too long": (("SetLabel", {"key": "k" * 60}), codes.INVALID_ARGUMENT),
    "a bad label value": (("SetLabel", {"key": "map", "value": "de dust"}), codes.INVALID_ARGUMENT),
    "a huge annotation": (("SetAnnotation", {"key": "a", "value": "x" * 70_000}), codes.RESOURCE_EXHAUSTED),
}


@pytest.mark.parametrize("transport", [Grpc, Rest])
@pytest.mark.parametrize(("call", "code"), REFUSALS.values(), ids=list(REFUSALS))
async def test_a_refused_call_changes_nothing(shared, transport, call, code):
    async with transport.to(shared) as game:
        before = await game.call("GetGameServer")
        assert await code_of(game.call(call[0], **json.loads(json.dumps(call[1])))) == code
        assert await game.call("GetGameServer") == before


REQUESTS = {
    "no body": ("POST", "/ready", None, 0),
    "an unknown field": ("POST", "/ready", '{"later": 1}', 0),
    "health with no body": ("POST", "/health", None, codes.INVALID_ARGUMENT),
    "broken JSON": ("POST", "/ready", "{", codes.INVALID_ARGUMENT),
    "an array": ("POST", "/ready", "[]", codes.INVALID_ARGUMENT),
    "deep JSON": ("POST", "/ready", '{"a":' + "[" * 100_000, codes.INVALID_ARGUMENT),
    "bytes": ("PUT", "/metadata/label", b'{"key": "\xff"}', codes.INVALID_ARGUMENT),
    "a word for a number": ("POST", "/reserve", '{"seconds": "soon"}', codes.INVALID_ARGUMENT),
    "a number over 64 bits": ("PATCH", "/v1beta1/counters/rooms", '{"count": 1e30}', codes.INVALID_ARGUMENT),
    "an object for a count": ("PATCH", "/v1beta1/counters/rooms", '{"count": {}}', codes.INVALID_ARGUMENT),
    "a number for a key": ("PUT", "/metadata/label", '{"key": 1}', codes.INVALID_ARGUMENT),
    "a field that lists lack": ("PATCH", "/v1beta1/lists/players", '{"size": 1}', codes.INVALID_ARGUMENT),
    "a mask that spares the body": ("PATCH", "/v1beta1/lists/players?updateMask=name", '{"capacity": 1}', 0),
    "another method": ("GET", "/ready", None, codes.UNIMPLEMENTED),
    "another path": ("GET", "/alpha/player/count", None, codes.NOT_FOUND),
}


@pytest.mark.parametrize(("verb", "path", "body", "code"), REQUESTS.values(), ids=list(REQUESTS))
async def test_rest_requests(rest, verb, path, body, code):
    assert await code_of(rest.request(verb, path, body)) == code


async def test_json_is_spelled_as_agones_spells_it(rest):
    found = await rest.call("GetGameServer")
    assert found["object_meta"].pop("creation_timestamp").isdecimal()
    assert found == {
        "object_meta": {
            "name": "local",
            "namespace": "default",
            "uid": "1234",
            "resource_version": "v1",
            "generation": "1",
            "deletion_timestamp": "0",
            "annotations": {"annotation": "true"},
            "labels": {"islocal": "true"},
        },
        "spec": {
            "health": {"disabled": False, "period_seconds": 5, "failure_threshold": 3, "initial_delay_seconds": 5}
        },
        "status": {
            "state": "Ready",
            "address": "127.0.0.1",
            "addresses": [],
            "ports": [{"name": "default", "port": 7777}],
            "players": None,
            "counters": {"rooms": {"count": "1", "capacity": "10"}},
            "lists": {"players": {"capacity": "100", "values": ["test0", "test1", "test2"]}},
        },
    }


async def test_a_developer_plays_the_matchmaker_by_saving_a_file(tmp_path):
    file = tmp_path / "server.yaml"
    file.write_text("metadata: {name: mine}\nspec: {counters: {rooms: {capacity: 2}}}")
    async with (
        Sidecar(tmp_path, ["run", "sdk", "--local", f"--file={file}"]) as sidecar,
        Rest.to(sidecar) as game,
        game.session.ws_connect("/watch/gameserver") as socket,
    ):

        async def next_state():
            return (await socket.receive_json(timeout=30))["result"]["status"]["state"]

        assert await next_state() == "Ready"
        await game.call("Reserve", seconds=1)
        assert [await next_state(), await next_state()] == ["Reserved", "Ready"]
        file.write_text("status: [")
        await eventually(lambda: "stays as it was" in sidecar.log())
        file.write_text(example("docs/fleet-sdk.md", "yaml", 1))
        assert await next_state() == "Allocated"
        await game.call("Shutdown")
        await game.call("Ready")  # the game's next run
        assert [await next_state(), await next_state()] == ["Shutdown", "Ready"]


async def test_each_way_of_sending_health_is_heard():
    heard, ports = [], SimpleNamespace(grpc_port=free_port(), http_port=free_port())
    sdk = Sdk(LocalServer(None), SimpleNamespace(hear=lambda: heard.append(True)))

    async def stream():
        for so_far in (4, 5):
            yield b"{}"
            await eventually(lambda: len(heard), lambda count, before=so_far: count > before)

    async with (
        serving_grpc(GrpcApi(sdk), "127.0.0.1", ports.grpc_port),
        serving(rest_app(sdk), "127.0.0.1", ports.http_port),
        Grpc.to(ports) as over_grpc,
        Rest.to(ports) as over_rest,
    ):
        await over_grpc.health(3)
        await over_rest.health()
        assert len(heard) == 4
        await over_rest.request("POST", "/health", stream())
        assert len(heard) == 6


async def test_a_mistaken_start_is_told_in_one_line(tmp_path):
    (tmp_path / "bad.yaml").write_text("status: {state: Playing}")
    starts = {"--local": [], "status.state": ["--local", f"--file={tmp_path / 'bad.yaml'}"]}
    results = await asyncio.gather(*(attempt(*TRIMTAB, "run", "sdk", *flags) for flags in starts.values()))
    for named, result in zip(starts, results, strict=True):
        assert (result.code, result.errors.count("\n"), named in result.errors) == (2, 1, True)


async def test_the_sidecar_imports_none_of_the_heavy_libraries():
    loaded = await run(sys.executable, "-c", "import sys, trimtab_cli.main, trimtab_sdk.main; print(*sys.modules)")
    assert not {"numpy", "nats", "kubernetes_asyncio", "opentelemetry", "structlog", "rich", "yaml"} & {*loaded.split()}
