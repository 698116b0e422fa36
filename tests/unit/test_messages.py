import json
import re
from datetime import timedelta
from pathlib import Path

import jsonschema
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import NOW, entry, pod, scales
from trimtab.api.kinds import POD, SLA
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.messages.reconcile import RECONCILE
from trimtab_watcher.plan import event_for


@given(st.text().filter(lambda text: "\x00" not in text), st.text())
def test_any_name_is_one_plain_token(namespace, name):
    subject = RECONCILE[POD].name(namespace, name)
    assert re.fullmatch(r"trimtab\.v1\.reconcile\.pod(\.[A-Za-z0-9/=_-]+){2}", subject)
    assert RECONCILE[POD].values(subject) == (namespace, name)


def test_subject_of_a_node_with_dots():
    assert PROPOSED.name("ip-10-0-0-1.ec2.internal") == "trimtab.v1.nodescales.proposed.ip-10-0-0-1/ec2/internal"


def test_a_message_fits_its_published_schema_and_may_gain_fields():
    message = scales(entry(pod(), 700, granted=True))
    document = json.loads(msgspec.json.encode(message))
    jsonschema.validate(document, json.loads(Path("proto/messages/NodeScales.schema.json").read_text()))
    assert GRANTED.decode(json.dumps(document | {"fromALaterRelease": 1}).encode()) == message


@pytest.mark.parametrize(("seconds", "void"), [(0, False), (15, False), (16, True), (-16, True)])
def test_void_after_three_periods(seconds, void):
    assert scales().is_void(NOW + timedelta(seconds=seconds)) is void


ANOTHER_POD = {
    "another uid": pod(metadata={"uid": "replacement"}),
    "another size in force": pod(in_force=600),
    "being deleted": pod(metadata={"deletionTimestamp": NOW}),
}


@pytest.mark.parametrize("other", ANOTHER_POD.values(), ids=list(ANOTHER_POD))
def test_an_entry_describes_only_the_pod_it_was_computed_from(other):
    computed = entry(pod(), 700)
    assert computed.describes(pod())
    assert not computed.describes(other)


def published(kind, manifest):
    return event_for(kind, msgspec.Raw(json.dumps(manifest).encode()))


def test_secrets_never_reach_the_bus():
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "trimtab.io/ours": "kept"}
    containers = [{"name": "api", "env": [{"name": "PASSWORD", "value": "hunter2"}], "args": ["hunter2"]}]
    event = published(
        POD, {"metadata": {"name": "web", "annotations": annotations}, "spec": {"containers": containers}}
    )
    assert b"hunter2" not in msgspec.json.encode(event)
    assert event.object.metadata.annotations == {"trimtab.io/ours": "kept"}


def test_an_object_too_large_for_the_bus_becomes_a_stub_that_names_its_node():
    labels = {f"label-{number}": "x" * 63 for number in range(8000)}
    event = published(POD, {"metadata": {"name": "web", "labels": labels}, "spec": {"nodeName": "node-1"}})
    assert (event.object, event.stub.node, event.stub.problem) == (None, "node-1", "it is larger than 512 KiB")


def test_an_unreadable_object_becomes_a_stub_that_names_the_field():
    assert "spec.metric: " in published(SLA, {"metadata": {"name": "web"}, "spec": {"metric": 5}}).stub.problem
