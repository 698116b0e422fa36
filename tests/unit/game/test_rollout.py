"""Revisions, who is updated when, and what stalls a set."""

import hashlib

import pytest

from tests.game.manifests import network, quality, rolling, sized
from tests.unit.game.servers import NEW, NOW, OLD, fleet_of, ids_in, owner_of, revision_of, servers_of
from trimtab_gameserver.fleet.rollout import roll
from trimtab_gameserver.fleet.validation import wanted_revision

UNPROTECTED = {"protectedOpsStates": []}


def rolled(written, spec=None, **strategy):
    options = {"updateStrategy": rolling(**{"maxUnavailable": "100%"} | strategy)} | (spec or {})
    fleet = fleet_of(len(written.split()), ids_in(written), **options)
    return roll(fleet, list(servers_of(fleet, written).values()), OLD, fleet.update, NOW)


STARTS = {
    "by priority, then by id": (rolled("0 1:10 2"), [1, 2, 0]),
    "the partition is a count": (rolled("0 1:10 2", partition=2), [1]),
    "opsState is no key": (rolled("0:5 1A:5 2 3M", UNPROTECTED), [1, 0, 3, 2]),
    "a protected server is passed over": (rolled("0:5 1A:5 2 3M"), [0, 3, 2]),
    "within the budget": (rolled("0 1 2 3 4", maxUnavailable="50%"), [4, 3]),
    "a percentage is at least 1": (rolled("0 1 2", maxUnavailable="1%"), [2]),
    "a broken server further down is not blocked": (rolled("0(down) 1 2", maxUnavailable=1), [0]),
    "a running update takes budget": (rolled("0 1 2(marked)", maxUnavailable=1), []),
    "so does a missing pod": (rolled("0 1 2(gone)", maxUnavailable=1), []),
    "a pod being replaced counts as updated": (rolled("0 1 2(gone)", partition=2), []),
    "a raised partition rolls nothing back": (rolled("0(new) 1(new) 2", partition=3), []),
    "paused": (rolled("0 1", paused=True), []),
    "OnDelete": (rolled("0 1", {"updateStrategy": {"type": "OnDelete", **rolling()}}), []),
}


@pytest.mark.parametrize(("rollout", "ids"), STARTS.values(), ids=list(STARTS))
def test_who_starts(rollout, ids):
    assert [each.id for each in rollout.starts] == ids


def test_new_pods_fill_the_partition_first():
    assert {id_: each.name for id_, each in rolled("0 1(gone) 2(gone)", partition=2).orders.items()} == {
        1: OLD.name,
        2: NEW.name,
    }


def test_creation_waits_for_unavailable_pods():
    assert list(rolled("0(down) 1(gone) 2(gone) 3(gone)", {"scaleStrategy": {"maxUnavailable": 3}}).orders) == [1, 2]


def test_overflow_is_what_protection_alone_holds_back():
    assert [rolled("0A 1A 2", partition=count).overflow for count in (0, 1, 2)] == [{0, 1}, {1}, set()]


def test_the_hash_is_of_the_template_and_the_network_alone():
    text = '{"spec":{"containers":[{"image":"game:1","name":"game"}]}}'
    assert NEW.name == f"lobby-{hashlib.sha256(text.encode()).hexdigest()[:10]}"
    assert revision_of(replicas=9, updateStrategy=rolling(), serviceQualities=[quality("a")]).name == NEW.name
    assert revision_of(template={"metadata": {"creationTimestamp": None}}).name == NEW.name


NODE_PORT, HOST_PORT = (
    {"network": network("NodePort", PortProtocols="80")},
    {"network": network("HostPort", ContainerPorts="game:80")},
)
IN_PLACE = {
    "an image": ({}, {"container": {"image": "game:2"}}, True),
    "a label": ({}, {"template": {"metadata": {"labels": {"a": "b"}}}}, True),
    "a size": ({"container": {"resources": sized("1")}}, {"container": {"resources": sized("2")}}, True),
    "a size that is unset": ({"container": {"resources": sized("1")}}, {}, False),
    "a GPU": ({}, {"container": {"resources": {"limits": {"example.com/gpu": 1}}}}, False),
    "env": ({}, {"container": {"env": [{"name": "A"}]}}, False),
    "an init container's image": (*({"pod": {"initContainers": [{"name": "i", "image": tag}]}} for tag in "ab"), False),
    "a node port": (NODE_PORT, {"network": network("NodePort", PortProtocols="81")}, True),
    "a host port": (HOST_PORT, {"network": network("HostPort", ContainerPorts="game:81")}, False),
    "a first network": ({}, NODE_PORT, False),
}


@pytest.mark.parametrize(("old", "new", "expected"), IN_PLACE.values(), ids=list(IN_PLACE))
def test_what_changes_in_place(old, new, expected):
    assert revision_of(**old).reaches_in_place(revision_of(**new)) is expected


def nested(depth):
    return [nested(depth - 1)] if depth else []


INGRESS = {"Path": "/", "PathType": "Prefix", "Port": "80"}
STALLS = {
    "spec.gameServerTemplate.spec.containers: there is none": {"pod": {"containers": []}},
    "spec.gameServerTemplate.spec.containers: expected `array`": {"pod": {"containers": "game"}},
    "spec.gameServerTemplate.spec.restartPolicy": {"pod": {"restartPolicy": "Never"}},
    "spec.gameServerTemplate.spec.activeDeadlineSeconds": {"pod": {"activeDeadlineSeconds": 5}},
    "spec.gameServerTemplate.metadata.labels": {"template": {"metadata": {"labels": {"a": "b c"}}}},
    "spec.gameServerTemplate.volumeClaimTemplates[0].metadata.name": {"template": {"volumeClaimTemplates": [{}]}},
    "spec.gameServerTemplate: it is nested": {"pod": {"x": nested(200)}},
    "spec.reserveGameServerIds: the range 9-5 ends": {"reserveGameServerIds": ["9-5"]},
    "spec.reserveGameServerIds: it leaves too few": {"reserveGameServerIds": ["0-" + "9" * 18]},
    "spec.serviceQualities[0].containerName": {"serviceQualities": [quality("a", containerName="gone")]},
    "spec.network.networkConf: PortProtocols is missing": {"network": network("NodePort")},
    "spec.network.networkConf[0]: '0' is not a port": {"network": network("NodePort", PortProtocols="0")},
    "spec.network.networkConf[0]: 'SCTP' is not": {"network": network("NodePort", PortProtocols="1/SCTP")},
    "spec.network.networkConf[1]: 'yes' is neither": {"network": network("NodePort", PortProtocols="1", Fixed="yes")},
    "spec.network.networkConf[0]: Kubernetes-NodePort has no parameter 'Ports'": {
        "network": network("NodePort", Ports="1")
    },
    "spec.network.networkConf[0]: it names no container": {"network": network("HostPort", ContainerPorts="80")},
    "spec.network.networkConf[0]: the template has no": {"network": network("HostPort", ContainerPorts="x:80")},
    "spec.network.networkConf[3]: 'a b' is not a host": {"network": network("Ingress", **INGRESS, Host="a b")},
    "spec.network.networkConf[3]: it is not an annotation": {"network": network("Ingress", **INGRESS, Annotation="a")},
}


@pytest.mark.parametrize(("start", "options"), STALLS.items(), ids=list(STALLS))
def test_what_stalls_a_set(start, options):
    assert wanted_revision(owner_of(**options)).message.startswith(start)
