"""What differs between releases of NATS. To try another release, put its `nats-server` first on PATH."""

import asyncio
import re
from collections import Counter
from contextlib import AsyncExitStack
from functools import partial

import pytest

from tests.programs import run
from tests.waiting import eventually
from trimtab.bus import streams
from trimtab.bus.connection import Bus, BusSettings, SupersededError
from trimtab.bus.follower import follow
from trimtab.messages.nodescales import GRANTED, NodeScales
from trimtab.runtime import clock
from trimtab_deploy import bus_access, passwords
from trimtab_sandbox import binaries
from trimtab_sandbox.supervisor import Supervisor, free_port


@pytest.fixture(scope="module")
async def users(tmp_path_factory):
    """Connections to three servers with the chart's permissions, and with the newest forms of subjects turned on."""
    folder, program = tmp_path_factory.mktemp("nats"), await binaries.from_debian("nats-server", print)
    version = tuple(map(int, re.findall(r"\d+", await run(program, "-v"))[:2]))
    config = bus_access.server_config(bus_access.users(passwords.in_folder(folder)))
    (folder / "nats.conf").write_text(config + "feature_flags { js_ack_fc_v2: true }\n" * (version >= (2, 14)))
    ports, routes = [free_port() for _ in range(3)], [f"nats://127.0.0.1:{free_port()}" for _ in range(3)]
    async with AsyncExitStack() as stack:
        stack.push_async_callback((servers := Supervisor(folder / "logs")).stop_all)
        for port, route in zip(ports, routes, strict=True):
            own = "-n", str(port), "-a", "127.0.0.1", "-p", str(port), "-js", "-sd", folder / str(port)
            cluster = "--cluster_name", "test", "--cluster", route, "--routes", ",".join(routes)
            servers.start(str(port), [program, "-c", folder / "nats.conf", *own, *cluster])
        connected = {}
        for user, port in zip(("watcher", "contention", "viewer"), ports, strict=True):
            settings = BusSettings(nats_url=f"127.0.0.1:{port}", nats_user=user, nats_password_file=folder / user)
            connected[user] = Bus(settings, user)
            stack.push_async_callback(connected[user].close)
            await connected[user].connect()
        copies = 3 if version >= (2, 10) else 1  # 2.9.10 lets every rival win a replicated compare-and-set
        await eventually(
            partial(streams.ensure, connected["watcher"], GRANTED.stream, copies), lambda _: True, within=90
        )
        write = partial(connected["contention"].publish, GRANTED, ("first",), NodeScales("first", clock.now(), 5))
        await eventually(write)
        yield connected


async def test_the_losers_of_a_compare_and_set_are_superseded(users):
    write = partial(users["contention"].publish, GRANTED, ("contested",), NodeScales("contested", clock.now(), 5))
    sequence = await write()
    outcomes = await asyncio.gather(*(write(after=sequence) for _ in range(20)), return_exceptions=True)
    assert Counter(map(type, outcomes)) == {int: 1, SupersededError: 19}


async def test_a_follower_may_answer_flow_control(users):
    names = {f"node-{number}" for number in range(40)}
    for name in names:  # 16 MB, many times what a server sends unanswered
        await eventually(
            partial(users["contention"].publish, GRANTED, (name,), NodeScales("x" * 400_000, clock.now(), 5))
        )
    heard = set()
    async with follow(users["viewer"], GRANTED.stream, lambda delivery: heard.add(*GRANTED.values(delivery.subject))):
        await eventually(lambda: names <= heard)
