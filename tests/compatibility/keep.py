"""Keeps samples of all that this version stores, and adds its JSON keys to the record. Run it for each release.

Run: python -m tests.compatibility.keep
"""

import asyncio
import json
import tempfile
from functools import partial
from pathlib import Path

from tests.compatibility import surface
from tests.compatibility.scene import NAME, json_keys, set_scene, soon
from tests.integration.site import Site, fetch
from tests.programs import TRIMTAB, run
from tests.simulator.client import started
from trimtab.api.catalogue import DEFINITIONS
from trimtab.api.kinds import POD
from trimtab.api.workload_size import WORKLOAD_SIZE
from trimtab.bus.connection import BusSettings
from trimtab.bus.follower import follow
from trimtab.messages.catalogue import SUBJECTS
from trimtab.runtime.telemetry import VERSION
from trimtab_cli.connecting import connected
from trimtab_sandbox.sandbox import Options, Sandbox

STORED = Path(__file__).with_name("stored") / VERSION


async def objects(kube):
    for kind in (POD, *(each.kind for each in DEFINITIONS if each.kind.namespaced)):
        for item in json.loads(await kube.request("GET", kind.path(NAME)))["items"]:
            item["metadata"].pop("managedFields", None)
            yield {"apiVersion": kind.api_version, "kind": kind.name} | item


async def messages(url):
    """The longest of each subject that an upgrade does not rebuild."""
    async with connected(BusSettings(nats_url=url)) as bus:
        for subject in (each for each in SUBJECTS if not each.stream.internal_format):
            found = []
            async with follow(bus, subject.stream, found.append, subject.pattern) as follower:
                await follower.caught_up.wait()
            longest = max(found, key=lambda each: len(each.payload))
            yield {"subject": longest.subject, "message": json.loads(longest.payload)}


async def main(folder):
    STORED.mkdir(parents=True, exist_ok=True)
    async with Sandbox(folder / "sandbox", Options(nodes=0, period=1)) as sandbox, Site(sandbox, NAME) as site:
        await set_scene(site)
        await soon(partial(site.kube.list, WORKLOAD_SIZE, NAME))  # so a rollup has been sent too
        surface.record(await json_keys(site, folder))
        described = sandbox.describe()
        for name, items in (("objects", objects(site.kube)), ("messages", messages(described.nats))):
            (STORED / f"{name}.jsonl").write_text("".join([json.dumps(item) + "\n" async for item in items]))
        recording = folder / "recording.jsonl"
        await run(*TRIMTAB, "record", f"--path={recording}", "--duration=1", f"--kubeconfig={described.kubeconfig}")
    (STORED / recording.name).write_bytes(recording.read_bytes())
    async with started("--replay", str(recording)) as bench:
        await bench.settle()
        (STORED / "snapshot.json").write_text((await fetch(f"{bench.url}/api/v1/export"))[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
