"""A program that knows nothing of trimtab but the first release's manual and schema."""

import json
from pathlib import Path

import jsonschema
import nats
import pytest

from tests.waiting import eventually

SCHEMA = json.loads(Path("tests/compatibility/stored/0.1.0/NodeScales.schema.json").read_text())


@pytest.fixture
async def client(sandbox):
    connection = await nats.connect(sandbox.describe().nats)
    yield connection
    await connection.close()


async def test_a_subscriber_of_the_first_release_still_reads_node_scales(site, client):
    heard = {}

    async def hear(message):
        heard[message.subject] = json.loads(message.data)

    await client.subscribe("trimtab.v1.nodescales.*.*", cb=hear)
    await site.deploy(cpu="300m", mode="Preview")
    for stage in ("proposed", "granted"):
        subject = f"trimtab.v1.nodescales.{stage}.{site.name}"
        await eventually(lambda subject=subject: any("sample" in each for each in heard[subject]["entries"]))
        stored = await client.jetstream().get_last_msg(f"trimtab-{stage}", subject)
        for scales in (heard[subject], json.loads(stored.data)):
            jsonschema.validate(scales, SCHEMA)
            assert (scales["node"], {each["sla"] for each in scales["entries"]}) == (site.name, {"web"})
