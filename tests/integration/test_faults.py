"""Processes die, NATS forgets, CRDs change and the bus carries nonsense. No size may jump."""

import asyncio
import os
import shutil
import signal
import sys
from functools import partial

import pytest

from tests.integration.site import fetch
from tests.waiting import eventually, steady, throughout
from trimtab.api.kinds import POD
from trimtab.bus.connection import SupersededError, TooLargeError
from trimtab.messages.nodescales import GRANTED, PROPOSED, NodeScales
from trimtab.messages.reconcile import RECONCILE, ReconcileEvent, Stub
from trimtab.runtime import clock
from trimtab.runtime.partitions import partition_of
from trimtab_sandbox import binaries
from trimtab_sandbox.supervisor import Supervisor, free_port


async def granted_since(bus, site, moment):
    scales, _ = await bus.last(GRANTED, (site.name,))
    return scales and scales.computed_at > moment and scales.entries


async def settled_workload(site):
    await site.deploy(cpu="500m", rate=40, load={"noise": "0.02"}, maxResources={"cpu": "1100m"})
    await eventually(site.cpu, lambda cpu: cpu == 1100)
    return await steady(lambda: len(site.resizes()), 2)


async def assert_the_loop_resumes(site, bus, resizes):
    await eventually(partial(granted_since, bus, site, clock.now()))
    await site.sandbox.until_ready()
    await throughout(3, site.resizes, lambda now: len(now) == resizes)
    await site.edit(maxResources={"cpu": "4"})
    await site.set_load(requests_per_second=100)
    await eventually(site.cpu, lambda cpu: cpu > 2000)


async def test_killing_a_replica_of_every_service_moves_no_size(site, bus):
    resizes = await settled_workload(site)
    for role in site.sandbox.roles:
        holding = [
            log[-1] for log in site.logged(role.name, "holding partitions")
        ]  # the second replica's log sorts first
        wanted = "pod" if role.name == "watcher" else partition_of(site.name)
        name = f"{role.name}-2" if wanted in holding[0]["partitions"] else role.name
        os.kill(site.sandbox.supervisor.pids[name], signal.SIGKILL)
    await assert_the_loop_resumes(site, bus, resizes)


async def test_a_wipe_of_nats_moves_no_size(site, bus):
    resizes = await settled_workload(site)
    os.kill(site.sandbox.supervisor.pids["nats"], signal.SIGKILL)
    await eventually(lambda: "nats" not in site.sandbox.supervisor.pids)
    shutil.rmtree(site.sandbox.describe().nats_store)
    await assert_the_loop_resumes(site, bus, resizes)


async def test_nonsense_on_the_bus_is_counted_logged_once_and_skipped(site, bus):
    await site.deploy(cpu="300m", mode="Preview")
    subjects = {
        "contention": PROPOSED.name(site.name),
        "resizer": GRANTED.name(site.name),
        "recommender": RECONCILE[POD].name(site.name, "x"),
    }

    async def each_service_has_logged_nonsense():
        for payload in (b"\xff", b"{}", b'{"node": 5}', b"[" * 100_000, b""):
            for subject in subjects.values():
                await bus.jetstream.publish(subject, payload)
        return all(any(site.logged(service, subject)) for service, subject in subjects.items())

    await eventually(each_service_has_logged_nonsense, every=1)
    await site.edit(mode="Auto")
    await eventually(site.cpu, lambda cpu: cpu > 600)
    for service, subject in subjects.items():
        assert max(len(log) for log in site.logged(service, subject)) == 1
        assert (
            'trimtab_skipped_total{source="bus"}'
            in (await fetch(f"{site.sandbox.describe().health[service]}/metrics"))[1]
        )


async def test_the_bus_refuses_a_superseded_write_and_an_oversized_one(bus):
    empty = NodeScales("fenced", clock.now(), 5)
    sequence = await bus.publish(PROPOSED, ("fenced",), empty, after=0)
    await bus.publish(PROPOSED, ("fenced",), empty, after=sequence)
    for stale in (0, sequence):
        with pytest.raises(SupersededError):
            await bus.publish(PROPOSED, ("fenced",), empty, after=stale)
    with pytest.raises(TooLargeError):
        await bus.publish(RECONCILE[POD], ("a", "b"), ReconcileEvent(stub=Stub("x" * 2**20)))
    assert not bus.problem


async def test_servers_that_are_away_are_named_in_one_line_and_retried(site, tmp_path):
    nats_port, api_port, health = free_port(), free_port(), f"127.0.0.1:{free_port()}"
    plane, processes = site.sandbox.plane, Supervisor(tmp_path)
    (tmp_path / "kubeconfig").write_text(plane.kubeconfig.read_text().replace(f":{plane.port}", f":{api_port}"))
    flags = [f"--kubeconfig={tmp_path}/kubeconfig", f"--nats-url=127.0.0.1:{nats_port}", f"--listen={health}"]
    processes.start("watcher", [sys.executable, "-m", "trimtab_cli", "run", "watcher", *flags])
    try:
        log = processes.log_of("watcher")
        await eventually(lambda: log.exists() and "NATS" in log.read_text() and "API server" in log.read_text())
        await throughout(3, log.read_text, lambda text: len(text.splitlines()) == 3)
        assert f"cannot use NATS at 127.0.0.1:{nats_port}: connection refused" in log.read_text()
        assert f"cannot reach the API server at https://127.0.0.1:{api_port}: connection refused" in log.read_text()
        assert [(await fetch(f"http://{health}/{path}"))[0] for path in ("healthz", "readyz")] == [200, 503]

        processes.start(
            "nats",
            [
                await binaries.from_debian("nats-server", print),
                "-js",
                "-sd",
                tmp_path,
                "-a",
                "127.0.0.1",
                "-p",
                str(nats_port),
            ],
        )
        await eventually(partial(fetch, f"http://{health}/readyz"), lambda reply: "NATS" not in reply[1])
        await processes.stop("watcher")
        assert '"stopped"' in log.read_text().splitlines()[-1]
    finally:
        await processes.stop_all()


async def test_a_loop_of_requests_ends_when_it_is_cancelled_just_as_a_reply_comes(bus):
    async def ask_forever():
        while True:
            await bus.last(GRANTED, ("absent",))

    for turns in range(200):
        task = asyncio.create_task(ask_forever())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()
