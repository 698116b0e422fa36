"""One server's state, conditions, pod and addresses."""

import json
from datetime import timedelta

import msgspec
import pytest

from tests.game.manifests import network, rolling
from tests.unit.game.servers import EARLIER, NEW, NOW, OLD, fleet_of, game_of, pod_of
from trimtab.api.core import Node
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import State
from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab_gameserver.actions import WakeAt
from trimtab_gameserver.fleet.fleet import Server, state_of
from trimtab_gameserver.networks.host_ports import HostPorts
from trimtab_gameserver.networks.upkeep import node_address, warn
from trimtab_gameserver.server.birth import pod_manifest
from trimtab_gameserver.server.conditions import conditions_of
from trimtab_gameserver.server.lifecycle import advance, clear_mark
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import canonical

STATES = {
    "Deleting": pod_of(phase="Pending", about={"deletionTimestamp": NOW}),
    "Crash": pod_of(phase="Failed", labels={keys.LIFECYCLE: "Updating"}),
    "Updating": pod_of(labels={keys.LIFECYCLE: "Updating"}),
    "PreUpdate": pod_of(labels={keys.LIFECYCLE: "PreparingUpdate"}),
    "PreDelete": pod_of(phase="Pending", labels={keys.LIFECYCLE: "PreparingDelete"}),
    "Creating": None,
    "Ready": pod_of(),
    "NotReady": pod_of(ready=False),
    "Unknown": pod_of(phase="Succeeded"),
}


@pytest.mark.parametrize(("state", "pod"), STATES.items(), ids=list(STATES))
def test_the_state(state, pod):
    assert state_of(pod) == state


def node_of(**status):
    return msgspec.convert({"metadata": {"name": "node"}, "status": status}, Node)


def reasons(pod, node):
    return [each.reason for each in conditions_of(pod, State.READY, Surroundings(NOW, node), ())[:-1]]


def test_conditions():
    ended = {"name": "x", "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
    odd = node_of(conditions=[{"type": "Ready", "status": "True"}, {"type": "KernelOops", "status": "Unknown"}])
    assert reasons(pod_of(initContainerStatuses=[ended]), odd) == ["", "", ""]

    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "gone"}}]
    pod = pod_of(reason="Evicted", containerStatuses=[ended], spec={"volumes": volumes})
    assert reasons(pod, None) == [
        "Evicted; ContainerTerminated:Completed",
        "NodeNotFound",
        "PersistentVolumeClaim Not Found",
    ]

    full = node_of(conditions=[{"type": "DiskPressure", "status": "True", "reason": "Full"}])
    assert reasons(pod_of(ready=False), full) == ["Ready:False", "DiskPressure:Full", ""]


def test_a_template_cannot_name_another_namespace_or_owner():
    about = {
        "namespace": "kube-system",
        "name": "x",
        "ownerReferences": [{"uid": "x"}],
        "labels": {keys.OWNER: "other"},
    }
    fleet = fleet_of(template={"metadata": about})
    metadata = pod_manifest(Server(fleet, 0), fleet.update, Surroundings(NOW))["metadata"]
    assert metadata.keys() == {"labels", "annotations", "finalizers", "ownerReferences"}
    assert ([each["uid"] for each in metadata["ownerReferences"]], metadata["labels"][keys.OWNER]) == (["set"], "lobby")


@pytest.mark.parametrize(("container_id", "done"), [("old", False), ("", False), ("new", True)])
def test_an_update_between_two_tags_of_one_digest_ends_with_the_new_container(container_id, done):
    state = {"revision": NEW.name, "lastContainerStatuses": {"game": {"imageID": "same", "containerID": "old"}}}
    pod = pod_of(
        labels={keys.LIFECYCLE: "Updating"},
        annotations={keys.UPDATE_STATE: canonical(state)},
        containerStatuses=[{"name": "game", "imageID": "same", "containerID": container_id}],
    )
    assert bool(advance(Server(fleet_of(), 0, pod, game_of()), Surroundings(NOW))) is done


def test_an_update_that_is_stuck_on_a_bad_image_gives_way_to_the_next():
    state = {"revision": OLD.name, "updateTimestamp": EARLIER, "lastContainerStatuses": {"game": {}}}
    pod = pod_of(revision=OLD, labels={keys.LIFECYCLE: "Updating"}, annotations={keys.UPDATE_STATE: canonical(state)})
    server = Server(fleet_of(updateStrategy=rolling()), 0, pod, game_of(annotations={keys.UPDATING: NEW.name}))
    assert NEW.name in advance(server, Surroundings(NOW))[-1].body["metadata"]["annotations"][keys.UPDATE_STATE]


def next_step_of_update(*, gate, ready, grace=30, unready_for=None):
    """Of an update that began long ago. `gate` is the status of the pod's readiness gate, if it has one."""
    state = {"revision": NEW.name, "updateTimestamp": EARLIER}
    if unready_for is not None:
        state["unreadyTimestamp"] = NOW - timedelta(seconds=unready_for)
    pod = pod_of(
        revision=OLD,
        labels={keys.LIFECYCLE: "Updating"},
        annotations={keys.UPDATE_STATE: canonical(state)},
        spec={"readinessGates": [{"conditionType": keys.UPDATE_GATE}]} if gate else {},
        conditions=[{"type": keys.UPDATE_GATE, "status": gate}] if gate else [],
        ready=ready,
    )
    fleet = fleet_of(updateStrategy=rolling(inPlaceUpdateStrategy={"gracePeriodSeconds": grace}))
    match advance(Server(fleet, 0, pod, game_of(annotations={keys.UPDATING: NEW.name})), Surroundings(NOW)):
        case []:
            return "wait"
        case [WakeAt(moment)]:
            return f"wait {(moment - NOW).seconds} s"
        case [*_, patch] if "spec" in patch.body:
            return "change the image"
        case [patch]:
            return (
                f"count from {json.loads(patch.body['metadata']['annotations'][keys.UPDATE_STATE])['unreadyTimestamp']}"
            )


DRAINING = {
    "the gate is still open": ({"gate": "True", "ready": False}, "wait"),
    "the kubelet has not acted": ({"gate": "False", "ready": True}, "wait"),
    "nor has it with no grace period": ({"gate": "False", "ready": True, "grace": 0}, "wait"),
    "first seen unready": ({"gate": "False", "ready": False}, "count from 2030-01-01T00:00:00Z"),
    "draining": ({"gate": "False", "ready": False, "unready_for": 29}, "wait 1 s"),
    "drained": ({"gate": "False", "ready": False, "unready_for": 30}, "change the image"),
    "no grace period": ({"gate": "False", "ready": False, "grace": 0}, "change the image"),
    "no gate, waiting": ({"gate": None, "ready": True, "unready_for": 10}, "wait 20 s"),
    "no gate, waited": ({"gate": None, "ready": True, "unready_for": 30}, "change the image"),
}


@pytest.mark.parametrize(("pod", "step"), DRAINING.values(), ids=list(DRAINING))
def test_an_image_changes_once_the_pod_has_been_unready_for_the_grace_period(pod, step):
    assert next_step_of_update(**pod) == step


@pytest.mark.parametrize(
    ("mark", "written"), [(NEW.name, [GAME_SERVER]), ("rolled-back", [POD, GAME_SERVER])], ids=["done", "called off"]
)
def test_an_update_that_is_called_off_gives_the_pod_a_new_version_before_it_can_be_allocated(mark, written):
    server = Server(fleet_of(), 0, pod_of(revision=NEW), game_of(annotations={keys.UPDATING: mark}))
    assert [each.kind for each in clear_mark(server, Surroundings(NOW))] == written


def test_a_nodes_address_is_the_last_of_the_best_kind():
    kinds = ("InternalIP", "a"), ("ExternalIP", "b"), ("ExternalIP", "c"), ("Hostname", "d")
    assert node_address(node_of(addresses=[{"type": kind, "address": text} for kind, text in kinds])) == "c"


def test_host_ports_go_to_the_least_used_and_are_distinct_within_a_pod():
    ports = HostPorts(range(8000, 8003))
    assert [ports.take(Key("n", name), 2) for name in "ab"] == [[8000, 8001], [8002, 8000]]
    ports.settle(Key("n", "a"), None)
    assert ports.take(Key("n", "c"), 1) == [8001]


def test_a_network_that_stays_unready_is_warned_of():
    status = {"desiredNetworkState": "Ready", "currentNetworkState": "Waiting", "lastTransitionTime": EARLIER}
    fleet = fleet_of(network=network("NodePort", PortProtocols="80"))
    server = Server(
        fleet, 0, pod_of(revision=fleet.update, annotations={keys.NETWORK_STATUS: canonical(status)}), game_of()
    )
    assert warn(server, Surroundings(NOW))[0].reason == "GsNetworkState"
    assert warn(server, Surroundings(EARLIER))[0].time > EARLIER
