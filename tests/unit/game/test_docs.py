"""The examples on the pages about fleets are valid."""

import msgspec
import pytest
import yaml

from tests.docs import example
from tests.unit.game.servers import owner_of
from trimtab.api.game.server_set import GameServerSet
from trimtab.messages.allocation import AllocationReply, AllocationRequest
from trimtab_gameserver.allocation.validation import check
from trimtab_gameserver.fleet.revision import Revision
from trimtab_gameserver.fleet.validation import wanted_revision
from trimtab_gameserver.qualities.template import render


def test_the_set():
    owner = msgspec.convert(yaml.safe_load(example("docs/fleets.md", "yaml")), GameServerSet)
    assert isinstance(wanted_revision(owner), Revision)


@pytest.mark.parametrize("page", ["docs/fleet-networks.md", "docs/fleet-qualities.md"])
def test_a_part_of_a_set(page):
    owner = owner_of(**yaml.safe_load(example(page, "yaml")))
    assert isinstance(wanted_revision(owner), Revision)
    assert (
        owner.spec.network
        or render(owner.spec.service_qualities[0].service_quality_action[0].labels["load"], "100") == "high"
    )


def test_counters_lists_and_their_buffers():
    assert isinstance(wanted_revision(owner_of(**yaml.safe_load(example("docs/allocation.md", "yaml")))), Revision)


def test_the_requests_and_the_reply():
    for index in (0, 2):
        check(msgspec.json.decode(example("docs/allocation.md", "json", index), type=AllocationRequest))
    reply = example("docs/allocation.md", "json", 1)
    assert msgspec.json.decode(
        msgspec.json.encode(msgspec.json.decode(reply, type=AllocationReply))
    ) == msgspec.json.decode(reply)
