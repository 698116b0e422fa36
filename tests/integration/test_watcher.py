"""The watcher's writes, on a NATS of their own."""

import asyncio
from datetime import timedelta

import pytest

from tests.builders import pod
from tests.waiting import eventually
from trimtab.api.kinds import POD, SERVICE
from trimtab.api.meta import Key
from trimtab.bus import streams
from trimtab.bus.connection import Bus, BusSettings
from trimtab.messages.reconcile import CLUSTER, RECONCILE, ReconcileEvent
from trimtab.runtime import clock
from trimtab.runtime.faults import Faults
from trimtab.runtime.jobs import in_background
from trimtab.runtime.problems import Problems
from trimtab_sandbox import binaries
from trimtab_sandbox.supervisor import Supervisor, free_port
from trimtab_watcher.ledger import Ledger, deletion
from trimtab_watcher.mirror import Mirror


@pytest.fixture
async def bus(tmp_path):
    supervisor, port, program = Supervisor(tmp_path), free_port(), await binaries.from_debian("nats-server", print)
    supervisor.start("nats", [program, "-js", "-sd", tmp_path, "-a", "127.0.0.1", "-p", str(port)])
    connection = Bus(BusSettings(nats_url=f"127.0.0.1:{port}"), "test")
    await connection.connect()
    await eventually(lambda: streams.ensure(connection, CLUSTER, 1), lambda _: True)
    yield connection
    await connection.close()
    await supervisor.stop("nats")


async def test_a_burst_is_stored_in_its_order_and_a_later_change_of_a_key_wins(bus):
    pods = [pod(f"web-{number}") for number in range(120)]
    changes = [(each.key, ReconcileEvent(each)) for each in pods]
    changes.insert(10, (pods[3].key, deletion()))
    ledger = Ledger(bus, POD)
    await ledger.load()
    await ledger.write(changes)

    stored = {key: await bus.last(RECONCILE[POD], key) for key, _ in changes}
    assert {key: sequence for key, (_, sequence) in stored.items()} == {
        key: number for number, (key, _) in enumerate(changes, 1)
    }
    assert stored[pods[3].key][0].deleted_at
    assert ledger.live_keys() == {each.key for each in pods} - {pods[3].key}


class HeldLedger(Ledger):
    """Notes which edit of a Service it had stored at each confirmation."""

    def __init__(self, bus):
        super().__init__(bus, SERVICE)
        self.open, self.edit, self.confirmed = asyncio.Event(), -1, []
        self.open.set()

    async def write(self, changes):
        await self.open.wait()
        await super().write(changes := list(changes))
        self.edit = max([self.edit, *(int(event.object.metadata.labels.get("edit", -1)) for _, event in changes)])

    async def confirm(self, synced):
        await super().confirm(synced)
        self.confirmed.append((synced.time, self.edit))


@pytest.mark.parametrize(("edits", "size", "gap"), [(2, 1, 5), (60, 250_000, 0)], ids=["late", "backed-up"])
async def test_a_watcher_that_is_behind_does_not_call_itself_current(site, bus, monkeypatch, edits, size, gap):
    monkeypatch.setattr("trimtab_watcher.mirror._WATCH_SECONDS", 4)
    await site.apply(site.workload().service())
    ledger, made_at = HeldLedger(bus), []
    async with in_background(Mirror(SERVICE, [site.name], site.kube, ledger, Problems(), Faults()).run()):
        await eventually(lambda: ledger.confirmed)
        ledger.open.clear()
        for number in range(edits):
            metadata = {"labels": {"edit": str(number)}, "annotations": {"ballast": "x" * size}}
            await site.kube.patch(SERVICE, Key(site.name, "web"), {"metadata": metadata})
            made_at.append(clock.now())
            await asyncio.sleep(gap * (number == 0))
        await asyncio.sleep(2)
        ledger.open.set()
        await eventually(lambda: ledger.confirmed[-1][0] > made_at[-1])

    for time, stored in ledger.confirmed:
        assert stored + 1 >= sum(made < time - timedelta(seconds=1.5) for made in made_at)
