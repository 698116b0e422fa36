"""A caller cannot have a service write its reply where the caller itself may not."""

import json

import nats
import pytest

from trimtab.messages.catalogue import CALLS

REQUESTS = [*(call.subject for call in CALLS), "$SRV.PING", "$SRV.INFO", "$SRV.STATS.trimtab-gameserver"]


@pytest.fixture
async def client(sandbox):
    await sandbox.until_ready()
    connection = await nats.connect(sandbox.describe().nats)
    yield connection
    await connection.close()


@pytest.mark.parametrize("subject", REQUESTS)
async def test_a_request_is_answered_only_in_an_inbox(client, subject):
    elsewhere = ["trimtab.v1.nodescales.granted.nowhere", "trimtab.v1.decisions.pod.nowhere.web", "_INBOXES.a"]
    heard = [await client.subscribe(reply) for reply in elsewhere]
    for reply in elsewhere:
        await client.publish(subject, b"[]", reply=reply)
    # An endpoint takes its requests in order, so by this answer it has seen the others.
    assert json.loads((await client.request(subject, b"[]", timeout=30)).data)
    await client.flush()
    assert [each.pending_msgs for each in heard] == [0, 0, 0]
