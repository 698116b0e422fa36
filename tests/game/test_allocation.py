"""Allocation over HTTP, over NATS and from the command line; KEDA's scaler; the metrics."""

import asyncio
import json
import sys
from functools import partial
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc

from tests.game.arena import scenario
from tests.game.manifests import game_server_set, network
from tests.programs import TRIMTAB, attempt
from trimtab.api.game import keys
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.bus.connection import Bus, BusSettings
from trimtab.errors import InputError
from trimtab.messages.allocation import ALLOCATE, AllocationRequest


@scenario
async def test_a_lost_reply_costs_no_second_server(arena):
    await arena.start(2, network=network("NodePort", PortProtocols="7777/UDP"))
    taken = await arena.take("match")
    request = {"namespace": arena.name, "requestId": "match"}
    replies = await asyncio.gather(
        *(arena.post("allocate", request, process=name) for name in ["gameserver", "gameserver-2"] * 3)
    )
    pod, (port,) = arena.pod(taken), arena.service(taken).spec.ports
    expected = {
        "state": "Allocated",
        "gameServerName": f"lobby-{taken}",
        "id": taken,
        "nodeName": pod.spec.node_name,
        "podIP": pod.status.pod_ip,
        "externalAddresses": [
            {"ip": "127.0.0.1", "ports": [{"name": "7777", "protocol": "UDP", "port": port.node_port}]}
        ],
    }
    assert replies == [(200, expected)] * 6
    await arena.becomes(1, lambda: arena.owner().status.allocated_replicas)


@scenario
async def test_one_request_sent_to_two_replicas_at_once_gets_one_server(arena):
    await arena.start(6)
    await arena.take("first")

    async def server_for(match, process):
        """A replica that has not yet heard of an idle server has none to give."""
        ask = partial(arena.post, "allocate", {"namespace": arena.name, "requestId": match}, process=process)
        _, reply = await arena.until(ask, lambda answer: answer[1]["state"] == "Allocated")
        return reply["gameServerName"]

    for match in "abc":
        servers = await asyncio.gather(*(server_for(match, name) for name in ["gameserver", "gameserver-2"] * 4))
        assert len(set(servers)) == 1
    await arena.becomes(4, lambda: arena.owner().status.allocated_replicas)


@scenario
async def test_an_unconfirmed_server_is_killed_and_a_confirmed_one_kept(arena):
    await arena.start(2)
    kept = await arena.take("kept", ttlSeconds=60)
    _, reply = await arena.post("confirm", {"namespace": arena.name, "requestId": "kept"}, process="gameserver-2")
    assert (reply["state"], reply["id"]) == ("Allocated", kept)
    await arena.take("abandoned", ttlSeconds=1)
    await arena.becomes([kept], arena.ids)
    await arena.event("AllocationExpired")
    assert await arena.allocate("abandoned", route="confirm") == {"state": "UnAllocated"}
    assert (arena.ops_state(kept), arena.game(kept).metadata.annotations.get(keys.CONFIRM_BY)) == ("Allocated", None)


@scenario
async def test_metadata_reaches_the_game_and_goes_with_the_release(arena):
    await arena.start(1, template={"metadata": {"labels": {"mode": "any"}}, "reclaimPolicy": "Delete"})
    metadata = {"labels": {"mode": "duel"}, "annotations": {"gs-sync/players": '["ann", "bo"]'}}
    for release in (lambda: arena.edit_game(0, opsState="None"), lambda: arena.delete(POD, 0)):
        await arena.take("match", metadata=metadata)
        await arena.becomes('["ann", "bo"]', arena.annotation, 0, "gs-sync/players")
        assert await arena.allocate("other") == {"state": "UnAllocated"}
        await release()
        await arena.until(
            lambda: arena.label(0, keys.OPS_STATE) == "None" and not arena.annotation(0, "gs-sync/players")
        )
        await arena.until(lambda: keys.ALLOCATION_ID not in arena.game(0).metadata.labels)
        assert (arena.ops_state(0), arena.game(0).metadata.labels["mode"]) == ("None", "any")


@scenario
async def test_the_first_selector_with_a_candidate_wins(arena):
    await arena.apply(game_server_set(arena.name, 1, name="spare"))
    await arena.start(2)
    await arena.edit_game(1, labels={"map": "dust"})
    await arena.take("dust", selectors=[{"matchExpressions": [{"key": "map", "operator": "In", "values": ["dust"]}]}])
    await arena.until(
        lambda: arena.kube.get(WHOLE_SET, Key(arena.name, "spare")), lambda found: found.status.ready_replicas
    )
    selectors = [{"matchLabels": {"map": "dust"}}, {"gameServerSet": "lobby"}, {"gameServerSet": "spare"}]
    names = []
    for match in "ab":
        await arena.take(match, selectors=selectors)
        names.append((await arena.allocate(match))["gameServerName"])
    assert names == ["lobby-0", "spare-0"]


BAD_REQUESTS = {
    "requestId": {"requestId": "a b"},
    "namespace": {"namespace": "../kube-system"},
    "ttlSeconds": {"ttlSeconds": -1},
    "scheduling": {"scheduling": "Tight"},
    "selector": {"selector": {}},
    "selectors[0].matchExpressions[0].operator": {
        "selectors": [{"matchExpressions": [{"key": "a", "operator": "Near"}]}]
    },
    "selectors[0].gameServerState": {"selectors": [{"gameServerState": "Reserved"}]},
    "selectors[0].counters[a].minCount": {"selectors": [{"counters": {"a": {"minCount": 2, "maxCount": 1}}}]},
    "selectors[0] joins a running match": {"selectors": [{"gameServerState": "Allocated"}], "ttlSeconds": 5},
    "counters[a]": {"counters": {"a": {"action": "Increment"}}},
    "amount": {"counters": {"a": {"action": "Increment", "amount": -1}}},
    "capacity": {"lists": {"a": {"capacity": 1001}}},
    "priorities[0].type": {"priorities": [{"type": "Label", "key": "a"}]},
    "metadata.labels[map]": {"metadata": {"labels": {"map": "two words"}}},
    "metadata.labels": {"metadata": {"labels": {keys.DELETING: "false"}}},
    "metadata": {"metadata": {"annotations": {"big": "x" * 70_000}}},
}


@scenario
async def test_a_bad_request_gets_400_with_the_field(arena):
    for field, fields in BAD_REQUESTS.items():
        status, reply = await arena.post("allocate", {"namespace": arena.name, "requestId": "a"} | fields)
        assert (status, field in reply["message"]) == (400, True), reply
    assert (await arena.post("allocate", {"namespace": arena.name}))[0] == 400
    assert (await arena.post("allocate", ["x" * 300_000]))[0] == 413
    bus = Bus(BusSettings(nats_url=arena.sandbox.describe().nats), "test")
    await bus.connect()
    with pytest.raises(InputError, match="requestId"):
        await bus.ask(ALLOCATE, AllocationRequest(arena.name, ""), 30)
    await bus.close()


@scenario
async def test_the_command(arena):
    await arena.start(1, network=network("HostPort", ContainerPorts="game:7777/UDP"))
    await arena.until(lambda: arena.game(0).status.network_status.current_network_state == "Ready")
    command = *TRIMTAB, "allocate", "lobby", "-n", arena.name, "--nats-url", arena.sandbox.describe().nats
    allocate = partial(attempt, *command, "--request-id=mine", "--label=gs-sync/map=dust", "--output=json")
    _, output, _ = await arena.until(allocate, lambda result: result[0] == 0)
    assert json.loads(output)["gameServerName"] == "lobby-0"
    await arena.becomes("dust", arena.label, 0, "gs-sync/map")
    code, output, _ = await attempt(*command, "--request-id=mine", "--confirm")
    assert (code, f"127.0.0.1:{arena.pod(0).spec.containers[0].ports[0].host_port}/UDP" in output) == (0, True)
    code, _, errors = await attempt(*command)
    remedy = f"see `trimtab explain gss/lobby -n {arena.name}`"
    assert (code, errors) == (1, f"trimtab: no idle server in {arena.name} matches; {remedy}\n")


@scenario
async def test_the_example_matchmaker_on_the_example_fleet(arena):
    plane = arena.sandbox.plane
    flags = f"--kubeconfig={plane.kubeconfig}", f"--namespace={arena.name}", f"--cache-dir={plane.directory}/kubectl"
    assert (await attempt(plane.bin / "kubectl", *flags, "apply", "-f", "examples/game/lobby.yaml"))[0] == 0
    await arena.settled()
    url = arena.sandbox.describe().allocator
    code, output, errors = await attempt(
        sys.executable, "examples/game/matchmaker.py", url, arena.name, "ann", "bo", "cy", "di"
    )
    assert (code, len(output.splitlines())) == (0, 2), errors
    await arena.until(lambda: {arena.annotation(id_, "gs-sync/players") for id_ in arena.ids()} >= {"ann,bo", "cy,di"})
    await arena.becomes(5, lambda: arena.owner().status.ready_replicas)


@scenario
async def test_kedas_scaler_answers_a_client_made_from_the_proto_file(arena):
    compiled = arena.sandbox.directory.path / "keda.pb"
    assert protoc.main(["protoc", "-Iproto/keda", f"--descriptor_set_out={compiled}", "externalscaler.proto"]) == 0
    files = descriptor_pb2.FileDescriptorSet.FromString(Path(compiled).read_bytes()).file
    types = {
        name.partition(".")[2]: cls
        for name, cls in message_factory.GetMessages(files, descriptor_pool.DescriptorPool()).items()
    }
    await arena.start(3, counters={"seats": {"capacity": 4}})
    await arena.edit_game(0, opsState="Allocated", counters={"seats": {"count": 3}})

    async with grpc.aio.insecure_channel(
        arena.sandbox.describe().ports["gameserver"]["scaler"], [("grpc.enable_http_proxy", 0)]
    ) as channel:

        def call(method, request, shape="unary_unary"):
            reply = types[f"{method.removeprefix('Stream')}Response"]
            path = f"/externalscaler.ExternalScaler/{method}"
            return getattr(channel, shape)(path, type(request).SerializeToString, reply.FromString)(request)

        def target(name="lobby", **metadata):
            return types["ScaledObjectRef"](name=name, namespace=arena.name, scalerMetadata=metadata)

        async def wanted(**fields):
            (value,) = (
                await call("GetMetrics", types["GetMetricsRequest"](scaledObjectRef=target(**fields)))
            ).metricValues
            return value.metricName, value.metricValue

        await arena.until(lambda: wanted(minAvailable="4"), lambda value: value == ("gssReplicas", 5))
        assert await wanted(maxAvailable="1") == ("gssReplicas", 2)
        assert await wanted(counter="seats", minAvailable="14") == ("gssReplicas", 5)
        assert await wanted(counter="seats", minAvailable="5", maxAvailable="5") == ("gssReplicas", 2)
        (spec,) = (await call("GetMetricSpec", target())).metricSpecs
        assert (spec.metricName, spec.targetSize, (await call("IsActive", target())).result) == ("gssReplicas", 1, True)
        assert [each async for each in call("StreamIsActive", target(), "unary_stream")] == []
        for fields, words in (
            ({"minAvailable": "-1"}, "minAvailable"),
            ({"name": "absent"}, "no GameServerSet"),
            ({"list": "seats"}, "spec.lists has no"),
        ):
            with pytest.raises(grpc.aio.AioRpcError, match=words):
                await wanted(**fields)


@scenario
async def test_the_metrics_are_reported_once_and_go_with_their_server(arena):
    async def lines():
        found = []
        for name in ("gameserver", "gameserver-2"):
            async with arena.http.get(f"{arena.sandbox.describe().health[name]}/metrics") as response:
                found += [line for line in (await response.text()).splitlines() if f'"{arena.name}"' in line]
        await asyncio.sleep(0.4)
        return [line.replace(arena.name, "ns") for line in found]

    await arena.start(2, network=network("HostPort", ContainerPorts="game:80"))
    await arena.edit_game(1, deletionPriority=4)
    expected = [
        'okg_gameservers_opsState_count{gssName="lobby",namespace="ns",opsState="None"} 2.0',
        'okg_gameserversets_replicas_count{gsStatus="ready",gssName="lobby",gssNs="ns"} 2.0',
        'okg_gameserver_deletion_priority{gsName="lobby-1",gsNs="ns"} 4.0',
    ]
    await arena.until(lines, lambda found: [found.count(line) for line in expected] == [1, 1, 1])
    await arena.until(lines, lambda found: sum("ready_duration_seconds" in line for line in found) == 4)
    await arena.edit(replicas=1)
    await arena.until(lines, lambda found: found and not any("lobby-1" in line for line in found))
