"""Replicas divide the messages and hand them over, on a NATS of their own that has the users of an install."""

import asyncio
import shutil
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import msgspec
import pytest
from msgspec.structs import replace as changed

from tests.builders import entry, node, pod
from tests.waiting import eventually
from trimtab.api.kinds import NODE
from trimtab.api.meta import Key
from trimtab.bus import streams
from trimtab.bus.connection import Bus, BusSettings
from trimtab.messages.catalogue import STREAMS
from trimtab.messages.leases import LEASES, LeaseTable, Member
from trimtab.messages.nodescales import GRANTED, NodeScales
from trimtab.messages.reconcile import RECONCILE, ReconcileEvent
from trimtab.messages.rollups import ROLLUPS
from trimtab.runtime import clock
from trimtab.runtime.jobs import in_background
from trimtab.runtime.leases import Leases
from trimtab.runtime.partitions import PARTITIONS, partition_of
from trimtab.runtime.problems import Problems
from trimtab.runtime.role import Role
from trimtab.runtime.service import Service
from trimtab.runtime.settings import ServiceSettings
from trimtab_deploy import bus_access
from trimtab_sandbox import binaries
from trimtab_sandbox.supervisor import Supervisor, free_port
from trimtab_watcher.ledger import deletion

NODES = {f"ip-10-0-0-{number}.ec2.internal" for number in range(200)}
ENTRIES = (entry(pod(), 700, granted=True),) * 10
RESIZER = Role("resizer", caches=(NODE,), shares=(GRANTED,))


class Server:
    def __init__(self, folder, program):
        self._folder, self._supervisor, port = folder, Supervisor(folder), free_port()
        users = [*bus_access.users(defaultdict(lambda: "secret")), {"user": "test", "password": "secret"}]
        (folder / "users.conf").write_text(bus_access.server_config(users))
        (folder / "password").write_text("secret")
        flags = ["-c", folder / "users.conf", "-js", "-sd", folder / "store", "-a", "127.0.0.1", "-p", str(port)]
        self._command = [program, *flags]
        self._login = {"nats_url": f"127.0.0.1:{port}", "nats_password_file": folder / "password"}

    async def start(self):
        self._supervisor.start("nats", self._command)
        self.bus = Bus(BusSettings(nats_user="test", **self._login), "test")
        await self.bus.connect()
        for stream in STREAMS:
            await eventually(partial(streams.ensure, self.bus, replace(stream, max_bytes=-1), 1), lambda _: True)
        for service in ("contention", "resizer", "aggregator"):  # or the first replica would wait out a predecessor
            await self.bus.publish(LEASES, (service,), LeaseTable())

    async def stop(self):
        await self.bus.close()
        await self._supervisor.stop("nats")
        shutil.rmtree(self._folder / "store")

    def service(self, role):
        return Service(role, ServiceSettings(nats_user=role.name, lease_seconds=5, **self._login))

    async def add_nodes(self, names):
        blank = node(1000)
        for name in names:
            named = changed(blank, metadata=changed(blank.metadata, name=name))
            await self.bus.publish(RECONCILE[NODE], ("", name), ReconcileEvent(named))

    async def grant(self, names):
        """Returns the time that marks these grants."""
        now = clock.now()
        for name in names:
            await self.bus.publish(GRANTED, (name,), NodeScales(name, now, 3600, ENTRIES))
        return now

    @asynccontextmanager
    async def resizer(self):
        service = self.service(RESIZER)
        replica = Replica(service)
        async with in_background(service.run()):
            yield replica


class Replica:
    def __init__(self, service):
        self.service, self.grants = service, service.node_scales(GRANTED)

    def own_nodes(self):
        return {name for name in NODES if partition_of(name) in self.service.leases.held}

    def nodes_granted_at(self, moment):
        return {name for name in self.grants.nodes() if self.grants.get(name).computed_at == moment}

    def bytes_received(self):
        return self.service.bus.client.stats["in_bytes"]


@pytest.fixture
async def server(tmp_path, monkeypatch):
    monkeypatch.setattr("trimtab.runtime.service.configure_logs", lambda *_: None)  # they are the whole process's
    started = Server(tmp_path, await binaries.from_debian("nats-server", print))
    await started.start()
    yield started
    await started.stop()


async def test_each_of_two_replicas_receives_its_own_half_and_a_takeover_brings_the_stored_rest(server):
    await server.add_nodes(NODES)
    async with server.resizer() as stays:
        async with server.resizer() as leaves:
            replicas = stays, leaves

            async def a_round_of_grants():
                await eventually(lambda: [len(each.service.leases.held) for each in replicas] == [32, 32])
                before = [each.bytes_received() for each in replicas]
                moment = await server.grant(NODES)
                await eventually(lambda: stays.nodes_granted_at(moment) | leaves.nodes_granted_at(moment) == NODES)
                received = [each.bytes_received() - bytes_ for each, bytes_ in zip(replicas, before, strict=True)]
                assert [set(each.grants.nodes()) for each in replicas] == [each.own_nodes() for each in replicas]
                # The replicas' names are random, and so is the number of nodes in each one's half of the partitions.
                for each, bytes_ in zip(replicas, received, strict=True):
                    assert bytes_ < 1.2 * len(each.own_nodes()) * len(msgspec.json.encode(ENTRIES))
                return moment

            moment = await eventually(a_round_of_grants, within=120)
        await eventually(partial(stays.nodes_granted_at, moment), lambda names: names == NODES)


async def test_a_node_is_received_from_when_it_joins_until_it_leaves(server):
    async with server.resizer() as replica:
        await eventually(lambda: replica.grants.caught_up and replica.service.leases.held)
        early = await server.grant(["new"])
        await server.add_nodes(["new"])
        await eventually(partial(replica.nodes_granted_at, early))
        await server.bus.publish(RECONCILE[NODE], ("", "new"), deletion())
        await eventually(lambda: not replica.grants.nodes())


async def test_grants_arrive_again_after_a_wipe(server):
    await server.add_nodes(["one"])
    async with server.resizer() as replica:
        await eventually(partial(replica.nodes_granted_at, await server.grant(["one"])))
        await server.stop()
        await server.start()
        await server.add_nodes(["one"])
        await eventually(partial(replica.nodes_granted_at, await server.grant(["one"])))


async def test_a_rollup_from_before_an_aggregator_held_its_partition_reaches_it(server):
    class Subjects(set):
        def accept(self, delivery):
            self.add(delivery.subject)

        def forget(self, key):
            pass

    stored, live = (ROLLUPS.name(partition_of(key), *key, "api") for key in (Key("shop", "web"), Key("shop", "cart")))
    await server.bus.jetstream.publish(stored, b"{}")
    service, received = server.service(Role("aggregator", shares=(ROLLUPS,))), Subjects()
    service.receive_own_partitions(ROLLUPS, received)
    async with in_background(service.run()):
        await eventually(lambda: received == {stored})
        await server.bus.jetstream.publish(live, b"{}")
        await eventually(lambda: received == {stored, live})


async def test_a_replica_that_may_not_subscribe_says_so(server):
    await server.add_nodes(["one"])
    service = server.service(replace(RESIZER, name="contention"))  # which may read stored grants, and no more
    service.node_scales(GRANTED)
    refusal = "no permission to subscribe to trimtab.v1.nodescales.granted.>"
    async with in_background(service.run()):
        await eventually(service.unready, lambda problems: any(refusal in each for each in problems))


async def test_a_replica_works_only_while_none_of_a_release_with_16_partitions_may(server):
    def member():
        return Member(clock.now(), lease_seconds=2)

    async def old_replica_writes(**table):
        await server.bus.jetstream.publish(LEASES.name("resizer"), msgspec.json.encode(table))

    async def old_replica_renews():
        sent_at = time.monotonic()
        await old_replica_writes(members={"old": member()}, holders=dict.fromkeys(PARTITIONS[:16], "old"))
        return sent_at

    leases, changes = Leases(server.bus, "resizer", "new", PARTITIONS, member), asyncio.Queue()
    leases.on_change(lambda: changes.put_nowait((len(leases.held), time.monotonic())))

    async def when_it_holds(count):
        async with asyncio.timeout(45):
            while (change := await changes.get())[0] != count:
                pass
        return change[1]

    renewed_at = await old_replica_renews()
    async with in_background(leases.run(Problems())):
        assert await when_it_holds(64) >= renewed_at + 2, "the old replica has crashed"
        await old_replica_renews()  # a rollback
        await when_it_holds(0)
        await old_replica_writes()  # the last old replica leaves
        await when_it_holds(64)
