"""The two promises: programs keep working, and what a release stored opens whole."""

import json
from pathlib import Path

import msgspec
import pytest

from tests.compatibility import surface
from trimtab import scheduling
from trimtab.api import size_requests
from trimtab.api.catalogue import DEFINITIONS, WATCHED
from trimtab.api.game import keys
from trimtab.api.game.ids import Ids
from trimtab.api.pod import Pod
from trimtab.messages.catalogue import CALLS, SUBJECTS
from trimtab_gameserver.stored import read_time
from trimtab_simulator.source.recording import records

RELEASES = sorted(Path("tests/compatibility/stored").iterdir())
KINDS = {kind.name: kind for kind in (*WATCHED, *(each.kind for each in DEFINITIONS))}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def lost(stored, read, place=""):
    """The places whose values did not come through. A default may be left out."""
    if isinstance(stored, dict):
        return [each for key in stored for each in lost(stored[key], (read or {}).get(key), f"{place}.{key}")]
    if isinstance(stored, list) and len(stored) == len(read or ()):
        return [each for pair in zip(stored, read or (), strict=True) for each in lost(*pair, f"{place}[]")]
    return [] if stored == read or (not stored and read is None) else [place]


def test_all_that_was_offered_still_is_and_all_that_the_manual_shows_is_recorded():
    recorded, offered = {line for line in surface.recorded() if not line.startswith("json ")}, surface.offered()
    assert sorted(recorded - offered) == [], "these would break programs"
    assert sorted(surface.shown(offered) - recorded) == [], "run `make generate`"


def test_only_what_the_manual_shows_is_promised():
    promised = {"command trimtab simulate --live is optional", "resource GameServerSet.spec.replicas: integer"}
    private = {"command trimtab simulate --unheard-of", "resource GameServerSet.spec.unheardOf.replicas: integer"}
    assert surface.shown(promised | private) == promised


@each_release
def test_stored_messages_open_whole(release):
    for stored in lines_of(release / "messages.jsonl"):
        (subject,) = (each for each in SUBJECTS if each.values(stored["subject"]))
        read = subject.decode(json.dumps(stored["message"]).encode())
        assert lost(stored["message"], json.loads(msgspec.json.encode(read))) == []


@each_release
def test_stored_annotations_are_understood(release):
    items = [msgspec.convert(each, KINDS[each["kind"]].type) for each in lines_of(release / "objects.jsonl")]
    marks = {key: value for item in items for key, value in item.metadata.annotations.items()}
    assert list(Ids.parse(marks[keys.MANAGED_IDS])) == [0, 1]
    assert read_time(marks[keys.ALLOCATED_AT]) is not None
    pods = [item for item in items if isinstance(item, Pod) and size_requests.asks(item)]
    assert sorted(each.size.cpu.request for pod in pods for each in size_requests.asked(pod).values()) == [50, 100]
    (parked,) = (pod for pod in pods if size_requests.STANDBY in pod.metadata.annotations)
    assert "200m" in size_requests.wake(parked)


@each_release
def test_a_stored_recording_and_snapshot_hold_the_same_pods(release):
    recorded = {each.key for each in records(release / "recording.jsonl") if each.kind and each.kind.name == "Pod"}
    cluster = scheduling.load(release / "snapshot.json")
    assert len(scheduling.drain(cluster, ["samples"]).stranded) == len(recorded) > 0


def structs_in(info, seen):
    if isinstance(info, msgspec.inspect.StructType) and info.cls not in seen:
        seen[info.cls] = info
        for field in info.fields:
            structs_in(field.type, seen)
    for name in ("type", "item_type", "value_type", "types", "item_types"):
        inner = getattr(info, name, ())
        for each in inner if isinstance(inner, tuple) else [inner]:
            structs_in(each, seen)
    return seen


def test_no_message_refuses_a_newer_replicas_fields():
    """A request is the exception: a misspelled field must not be taken for an absent one."""
    found = {}
    for type_ in (*(subject.type for subject in SUBJECTS), *(call.reply for call in CALLS)):
        structs_in(msgspec.inspect.type_info(type_), found)
    assert len(found) > 100
    assert [info.cls for info in found.values() if info.forbid_unknown_fields] == []
