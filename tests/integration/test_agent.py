"""The agent as a process, with its own bus user, on a tree in a folder that belongs to a virtual node's pod."""

import json
from contextlib import asynccontextmanager
from functools import partial

import nats

from tests.cgroup_trees import FakeTree
from tests.commands import attempt_trimtab
from tests.programs import TRIMTAB
from tests.waiting import eventually
from trimtab.messages.agents import ASSIGNMENTS, READINGS
from trimtab.messages.nodescales import PROPOSED, Binding
from trimtab.messages.signals import SIGNALS
from trimtab_sandbox.supervisor import Supervisor
from trimtab_sandbox.workload import CONTAINER

soon = partial(eventually, within=90)


def login(site, user):
    password = site.sandbox.directory.path / "pki" / user
    return f"--nats-url={site.sandbox.describe().nats}", f"--nats-user={user}", f"--nats-password-file={password}"


@asynccontextmanager
async def connected(site, user, **options):
    password = (site.sandbox.directory.path / "pki" / user).read_text()
    client = await nats.connect(site.sandbox.describe().nats, user=user, password=password, **options)
    try:
        yield client
    finally:
        await client.close()


async def test_the_agent_takes_over_tells_a_stall_at_once_and_is_taken_over_from(site, tmp_path):
    heard, reports, proposed, processes = [], [], [], Supervisor(tmp_path / "logs")
    agent = [*TRIMTAB, "run", "agent", f"--node={site.name}", f"--cgroup-root={tmp_path}/cgroup", *login(site, "agent")]

    async def on_signals(message):
        heard.append(SIGNALS.decode(message.data))

    async def on_report(message):
        reports.append(READINGS.decode(message.data))

    async def on_proposal(message):
        proposed.extend(PROPOSED.decode(message.data).entries)

    def usage():
        return heard[-1].signals[0].usage

    async def status():
        return json.loads((await attempt_trimtab("status", "--output=json", *login(site, "cli"))).output)

    await site.deploy(mode="Preview")
    (pod,) = await site.pods()
    _, group, _ = FakeTree(tmp_path / "cgroup").add(pod.container_status(CONTAINER).container_id.partition("://")[2])
    group.set(quota=1)
    async with connected(site, "recommender") as client, connected(site, "collector") as collector:
        await client.subscribe(SIGNALS.name(site.name), cb=on_signals)
        await collector.subscribe(READINGS.name(site.name, "period"), cb=on_report)
        processes.start("agent", agent)
        try:
            await soon(usage, lambda found: found and found.is_from_agent and found.quota == 1)
            await soon(lambda: reports[-1].containers[0].sample and heard[-1].signals[0].sample)

            def stall():
                """A stall under a new quota is news, so one that a starved collector misses is followed by another."""
                group.set(quota=group.figures["quota"] + 0.01)
                group.add(cpu=1, periods=10, throttled=10, throttled_seconds=1)
                return [each for each in heard if each.urgent]

            (signal,) = (await soon(stall, every=3))[0].signals
            assert (signal.urgent, signal.uid, signal.usage.throttled) == (True, pod.metadata.uid, 1)

            def throttled():
                stall()
                return [entry.cause for entry in proposed if entry.binding == Binding.THROTTLED and entry.cause]

            async with connected(site, "contention") as contention:
                await contention.subscribe(PROPOSED.name(site.name), cb=on_proposal)
                assert "ran out of a quota" in (await soon(throttled, every=1))[0]

            await processes.stop("agent")
            since = len(heard) - 1
            await soon(usage, lambda found: found and not found.is_from_agent)
            times = [each.signals[0].usage.time for each in heard[since:] if each.signals[0].usage and not each.urgent]
            assert min(times[1:]) >= heard[since - 1].signals[0].usage.time
            await soon(status, lambda found: site.name in found["agents"]["silent"], every=1)

            processes.start("agent", agent)
            await soon(usage, lambda found: found and found.is_from_agent)
            group.remove()
            await soon(partial(site.logged, "collector", "its cgroup has vanished"), any)
            await soon(usage, lambda found: found and not found.is_from_agent)
            assert sum(map(len, site.logged("collector", "its cgroup has vanished"))) == 1
        finally:
            await processes.stop_all()


async def test_the_agents_login_reaches_only_its_two_subjects(site):
    refusals = []

    async def on_error(error):
        refusals.append(str(error).lower())

    others = SIGNALS.name(site.name), ASSIGNMENTS.name(site.name), f"$JS.API.STREAM.INFO.{READINGS.stream.name}"
    async with connected(site, "agent", error_cb=on_error) as client:
        await client.subscribe(ASSIGNMENTS.name(site.name))
        await client.subscribe(READINGS.pattern)
        for subject in others:
            await client.publish(subject, b"{}")
        await soon(lambda: len(refusals) >= 4)
    assert [subject.lower() in text for subject, text in zip((READINGS.pattern, *others), refusals, strict=True)] == [
        True
    ] * 4
