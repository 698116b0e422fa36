"""A sandbox of its own with every service, since these tests fill a cluster with odd objects."""

import pytest

from tests.isolation.neighbour import Neighbour
from tests.isolation.tenant import FOREIGN_DEFINITIONS
from trimtab.bus.connection import Bus, BusSettings
from trimtab_sandbox import manifests
from trimtab_sandbox.sandbox import Options, Sandbox


@pytest.fixture(scope="package")
async def sandbox(tmp_path_factory):
    async with Sandbox(tmp_path_factory.mktemp("isolation"), Options(nodes=0, period=1)) as started:
        await manifests.apply(started.kube, FOREIGN_DEFINITIONS)
        yield started


@pytest.fixture(scope="package")
async def neighbour(sandbox):
    bus = Bus(BusSettings(nats_url=sandbox.describe().nats), "test")
    await bus.connect()
    async with Neighbour(sandbox, bus) as started:
        yield started
    await bus.close()
