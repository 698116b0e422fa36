"""A game on Agones' own Rust SDK, with the chart installed on a real kubelet. Building it needs cargo and protoc."""

import asyncio
import json
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import yaml

from tests.docs import example
from tests.e2e.chart import IMAGE, with_chart
from tests.e2e.cluster import NODE_PORTS
from tests.e2e.pods import Pod
from tests.game.manifests import sized
from tests.programs import run
from tests.waiting import eventually, throughout

pytestmark = pytest.mark.timeout(900)

GAME_IMAGE = "trimtab-agones-game:dev"
UNUSED = ("recommender", "horizontal", "simulator", "workbench", "console")
API = "127.0.0.1:8081"  # inside the service's pod
POST = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1], sys.argv[2].encode()).read().decode())"
READ_PEAK = "cat /sys/fs/cgroup/memory.peak 2>/dev/null || cat /sys/fs/cgroup/memory/memory.max_usage_in_bytes"


@pytest.fixture(scope="module")
async def cluster(tmp_path_factory):
    target, context = Path(os.environ.get("CARGO_TARGET_DIR", "build/cargo")), tmp_path_factory.mktemp("image")
    await run("cargo", "build", "--manifest-path=tests/e2e/agones_game/Cargo.toml", f"--target-dir={target}")
    await run("cp", target / "debug/agones-game", context)
    (context / "Dockerfile").write_text(f'FROM {IMAGE}\nCOPY agones-game /\nENTRYPOINT ["/agones-game"]\n')
    await run("docker", "build", f"--tag={GAME_IMAGE}", context)
    values = {f"{name}.enabled": "false" for name in UNUSED} | {
        "gameserver.hostPorts": f"{NODE_PORTS[0]}-{NODE_PORTS[0]}",
        "gameserver.extraEnv[0].name": "TRIMTAB_API_LISTEN",
        "gameserver.extraEnv[0].value": API,
    }
    async with with_chart(values, (IMAGE, GAME_IMAGE), cpus=4) as started:
        yield started


class Player:
    """One connection to the game, which must last for as long as it is used."""

    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer

    @classmethod
    async def joining(cls, cluster):
        async def join():
            with suppress(OSError):
                player = cls(*await asyncio.open_connection(*cluster.published(NODE_PORTS[0]).split(":")))
                return player if await player.ask("born") else None

        return await eventually(join, within=180, every=0.5)

    async def ask(self, line):
        self._writer.write(f"{line}\n".encode())
        return (await asyncio.wait_for(self._reader.readline(), 30)).decode().strip()

    async def tell(self, *lines):
        for line in lines:
            assert await self.ask(line) == "ok", line


async def test_an_unchanged_game_lives_a_whole_life(cluster):
    kubectl = partial(cluster.kubectl, "--namespace=studio")

    def read(kind):
        return json.loads(kubectl("get", kind, "arena-0", "--ignore-not-found", "--output=json") or "{}")

    async def replaced():
        old = uids[-1]
        uids.append(await eventually(lambda: read("pod")["metadata"]["uid"], lambda uid: uid != old, within=120))
        return await Player.joining(cluster)

    def allocate(request_id):
        request = {"namespace": "studio", "requestId": request_id, "metadata": {"annotations": {"map": "harbour"}}}
        inside = "--namespace=trimtab", "exec", "deploy/trimtab-gameserver", "--", "python", "-c", POST
        return json.loads(cluster.kubectl(*inside, f"http://{API}/v1/allocate", json.dumps(request)))["state"]

    cluster.kubectl("create", "namespace", "studio")
    fleet = yaml.safe_load(example("docs/fleet-sdk.md", "yaml"))
    template = fleet["spec"]["gameServerTemplate"]["spec"]
    template["containers"][0] |= {"image": GAME_IMAGE, "resources": sized("100m")}
    template["terminationGracePeriodSeconds"] = 3
    fleet["metadata"]["namespace"] = "studio"
    cluster.apply(fleet)

    player = await Player.joining(cluster)
    uids, pod = [read("pod")["metadata"]["uid"]], Pod(cluster, "studio", "arena-0")
    assert await player.ask("born") == f"Scheduled 10.244.0.1 default={NODE_PORTS[0]}"
    assert (read("pod")["status"]["qosClass"], allocate("early")) == ("Guaranteed", "UnAllocated")

    await player.tell("ready", "label mode duel")
    await eventually(partial(allocate, "match"), lambda state: state == "Allocated", every=1)
    await eventually(partial(player.ask, "states"), lambda states: states == "Scheduled Ready Allocated")
    assert await player.ask("annotation map") == "harbour"

    await player.tell("open", "open", "seats 2", "join ana", "join bo", "leave ana")
    assert "OutOfRange" in await player.ask("open")
    assert "AlreadyExists" in await player.ask("join bo")
    stored = read("gameserver")
    assert stored["spec"]["counters"]["rooms"]["count"] == 2
    assert stored["spec"]["lists"]["players"] == {"capacity": 2, "values": ["bo"]}
    assert stored["metadata"]["labels"]["agones.dev/sdk-mode"] == "duel"

    larger = {"spec": {"containers": [{"name": "game", "resources": sized("400m")}]}}
    kubectl("patch", "gameserver", "arena-0", "--type=merge", f"--patch={json.dumps(larger)}")
    await eventually(partial(pod.cpu_quota, "game"), lambda quota: quota == 40_000, within=90)

    cluster.kubectl("-n", "trimtab", "scale", "deploy/trimtab-gameserver", "--replicas=0")
    cluster.kubectl("-n", "trimtab", "wait", "--for=delete", "pod", "-l", "app.kubernetes.io/component=gameserver")
    await player.tell("join cy")
    await throughout(25, partial(player.ask, "players"), lambda players: players == "bo cy", every=1)
    cluster.kubectl("-n", "trimtab", "scale", "deploy/trimtab-gameserver", "--replicas=1")
    await eventually(lambda: read("gameserver")["spec"]["lists"]["players"]["values"] == ["bo", "cy"], within=120)
    status = read("pod")["status"]
    assert [each["restartCount"] for each in status["initContainerStatuses"] + status["containerStatuses"]] == [0, 0]
    print(
        "\nThe sidecar's peak, in bytes:",
        pod.shell(READ_PEAK, name="trimtab-sdk"),
    )

    await player.ask("shutdown")  # the game may exit before it answers
    player = await replaced()
    assert (await player.ask("rooms"), await player.ask("players")) == ("0", "")

    await player.tell("ready", "reserve 1")
    await eventually(partial(player.ask, "states"), lambda states: states.endswith("Reserved Ready"))
    await player.tell("allocate", "hang")
    player = await replaced()

    await player.tell("ready")
    await eventually(lambda: read("gameserver")["status"]["currentState"] == "Ready")
    await asyncio.sleep(1)  # a container's times are whole seconds
    await player.ask("crash")
    await replaced()
