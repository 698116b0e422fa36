"""One sandbox with a 1 s period, on which all the selected scenes play side by side, since each mostly waits."""

import asyncio
import json

import pytest

from tests.harm.scene import Scene
from tests.integration.prometheus import start_prometheus
from trimtab_sandbox.sandbox import Options, Sandbox
from trimtab_sandbox.supervisor import free_port

SERVICES = "watcher,recommender,contention,resizer,horizontal"


@pytest.fixture(scope="package")
async def sandbox(tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("sandbox"), f"http://127.0.0.1:{free_port()}"
    (folder / "metrics.json").write_text(json.dumps({"prometheus": {"url": url, "usageWindow": "5s"}}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIMTAB_METRICS_CONFIG", str(folder / "metrics.json"))
        async with Sandbox(folder, Options(nodes=0, period=1, services=SERVICES)) as started:
            patch.undo()
            await start_prometheus(started, url)
            yield started


@pytest.fixture(scope="package")
async def scenes(request, sandbox):
    async def play(number, script):
        prefix = getattr(script, "namespace_prefix", "mesh")  # Prometheus keeps only these
        async with Scene(sandbox, f"{prefix}-{number}") as scene:
            await script(scene)

    functions = (getattr(item, "function", None) for item in request.session.items)
    scripts = [function.script for function in functions if hasattr(function, "script")]
    tasks = {script: asyncio.create_task(play(number, script)) for number, script in enumerate(scripts)}
    yield tasks
    for task in tasks.values():
        task.cancel()
    await asyncio.gather(*tasks.values(), return_exceptions=True)
