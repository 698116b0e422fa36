"""`trimtab suggest` on Agones' resources."""

import json
import re
from pathlib import Path

import pytest
import yaml

from trimtab.api.merge import patched
from trimtab.errors import InputError
from trimtab.kube.settings import KubeSettings
from trimtab_cli.suggest.agones.conversion import game_server_set
from trimtab_cli.suggest.agones.source import find_originals

FLEET, AUTOSCALER = yaml.safe_load_all(Path("examples/game/agones.yaml").read_text())
PLAIN = patched(FLEET, {"spec": {"allocationOverflow": None}})


@pytest.fixture
def converted(tmp_path):
    async def convert(*documents, name="", namespace=None):
        (path := tmp_path / "fleet.yaml").write_text(yaml.safe_dump_all(documents))
        manifest, notes = game_server_set(await find_originals([path], KubeSettings(), namespace, name))
        return json.loads(json.dumps(manifest)), notes[1:]

    return convert


def server(**fields):
    return patched(PLAIN, {"spec": {"template": {"spec": fields}}})


def policy(**fields):
    return AUTOSCALER | {"spec": {"fleetName": "arena", "policy": fields}}


async def test_the_example(converted):
    manifest, notes = await converted(FLEET, AUTOSCALER, namespace="games")
    spec = manifest["spec"]
    assert manifest["metadata"] == {"name": "arena", "namespace": "games"}
    assert notes == ["The Fleet's spec.allocationOverflow does not carry over."]
    assert (spec["sdkServer"]["container"], spec["sdkServer"]["health"]) == ("game", {"initialDelaySeconds": 30})
    assert spec["lists"] == {"players": {"values": [], "capacity": 8}}
    assert spec["updateStrategy"] == {"rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    assert spec["network"]["networkConf"] == [{"name": "ContainerPorts", "value": "game:7654/UDP"}]
    assert spec["gameServerTemplate"]["metadata"] == {"labels": {"mode": "duel"}}
    (evenings,) = spec["autoscaling"].pop("schedules")
    assert spec["autoscaling"] == {"minAvailable": 2, "maxAvailable": 2, "minReplicas": 0, "maxReplicas": 40}
    assert evenings == {
        "name": "evenings",
        "activePeriod": {"startCron": "0 18 * * *", "duration": "5h", "timezone": "Europe/Paris"},
        "minAvailable": 0,
        "counters": {},
        "lists": {"players": {"minAvailable": 100, "maxAvailable": 100}},
        "minReplicas": 13,
        "maxReplicas": 125,
    }


UDP = {"containerPort": 7, "protocol": "UDP"}
PORTS = {
    "both protocols": (
        {"name": "play", "containerPort": 7, "protocol": "TCPUDP"},
        [{"name": "play-tcp", "containerPort": 7, "protocol": "TCP"}, {"name": "play-udp", **UDP}],
        "game:7/TCPUDP",
        0,
    ),
    "passthrough": ({"name": "play", "portPolicy": "Passthrough"}, None, "game:SameAsHost/UDP", 1),
    "static": ({"portPolicy": "Static", "hostPort": 9, **UDP}, [{"hostPort": 9, **UDP}], "game:7/UDP", 1),
    "not on the host": ({"portPolicy": "None", **UDP}, [UDP], None, 0),
    "a name too long": ({"name": "the-port-for-players", **UDP}, [UDP], "game:7/UDP", 1),
}


@pytest.mark.parametrize(("port", "declared", "opened", "noted"), PORTS.values(), ids=list(PORTS))
async def test_a_port(converted, port, declared, opened, noted):
    manifest, notes = await converted(server(ports=[port]))
    network = manifest["spec"].get("network")
    assert manifest["spec"]["gameServerTemplate"]["spec"]["containers"][0].get("ports") == declared
    assert (network and network["networkConf"][0]["value"], len(notes)) == (opened, noted)


LOST = {
    "spec.template.spec.players": [server(players={"initialCapacity": 4})],
    "spec.template.spec.health.periodSecond ": [server(health={"periodSecond": 4})],
    "spec.template.spec.lists.players.size": [server(lists={"players": {"size": 4}})],
    "eviction.safe: Always": [server(eviction={"safe": "Always"})],
    "restartPolicy": [server(template={"spec": {"restartPolicy": "Never"}})],
    "scheduling: Distributed": [patched(PLAIN, {"spec": {"scheduling": "Distributed"}})],
    "Webhook policy": [PLAIN, policy(type="Webhook", webhook={"url": "http://scaler.example.com"})],
    "would stall.*not a valid label": [server(template={"metadata": {"labels": {"a": "b c"}}})],
}


@pytest.mark.parametrize(("named", "documents"), LOST.items(), ids=list(LOST))
async def test_what_does_not_carry_over_is_named(converted, named, documents):
    (note,) = (await converted(*documents))[1]
    assert re.search(named, note)


FAULTS = {
    "there is no Fleet": [AUTOSCALER],
    "several Fleets: arena, duel": [PLAIN, patched(PLAIN, {"metadata": {"name": "duel"}})],
    r"line \d+: spec.replicas": [patched(PLAIN, {"spec": {"replicas": "many"}})],
    r"ports\[0\].container: the template has no container 'db'": [server(ports=[{"container": "db", **UDP}])],
    r"ports\[0\].containerPort": [server(ports=[{}])],
    "containers: there is none": [server(template={"spec": {"containers": []}})],
    "second FleetAutoscaler": [PLAIN, AUTOSCALER, AUTOSCALER],
    "no capacity for 'rooms'": [
        PLAIN,
        policy(type="Counter", counter={"key": "rooms", "bufferSize": 1, "maxCapacity": 9}),
    ],
    "has no buffer": [PLAIN, policy(type="Buffer")],
}


@pytest.mark.parametrize(("message", "documents"), FAULTS.items(), ids=list(FAULTS))
async def test_bad_input_is_named(converted, message, documents):
    with pytest.raises(InputError, match=message):
        await converted(*documents)


async def test_one_fleet_is_chosen_from_a_list_of_many(converted):
    other = patched(PLAIN, {"metadata": {"name": "duel"}, "spec": {"replicas": 7}})
    manifest, _ = await converted({"kind": "List", "items": [PLAIN, other, policy(type=3)]}, name="duel")
    assert (manifest["spec"]["replicas"], "autoscaling" in manifest["spec"]) == (7, False)
