"""compose.yaml, as the docs use it."""

import json
import os
import uuid
from functools import partial

import pytest

from tests.containers.stack import at_last
from tests.docs import example
from tests.programs import run
from trimtab_deploy.roles import ROLES


@pytest.fixture
async def shell(compose_plugin):
    project = {"COMPOSE_PROJECT_NAME": f"trimtab-test-{uuid.uuid4().hex[:8]}", "TRIMTAB_LEASE_SECONDS": "6"}
    run_script = partial(run, "sh", "-ec", env=os.environ | project)
    yield run_script
    await run_script("docker compose down --volumes")


@pytest.mark.timeout(600)  # its own waits add up to more than the default, and busy cores stretch them all
async def test_up_serve_scale_and_stop_one(shell):
    async def partitions():
        printed = await shell("docker compose exec -T watcher trimtab status --output json || true")
        assert printed, "the command gave up waiting for the bus"
        status = json.loads(printed)
        replicas = next(service for service in status["services"] if service["name"] == "recommender")["replicas"]
        return sorted(replica["partitions"] for replica in replicas)

    output = await shell(example("docs/compose.md", "sh").replace("make images", ""))
    assert "Active" in output
    await at_last(partitions, lambda held: len(held) == 3 and sum(held) == 64 and 20 <= min(held) <= max(held) == 22)

    console = "curl -fsS http://$(docker compose port console 8090)"
    token = '-H "Authorization: Bearer $(docker compose exec -T watcher cat /var/lib/trimtab/token)"'
    assert "function update" in await shell(f"{console}/js/main.js")
    assert '"name":"checkout"' in await shell(f"{console}/api/v1/overview {token}")
    assert '"idle":true' in await shell(f"{console}/api/v1/bench/placement {token}")

    await shell("docker stop $(docker compose ps --quiet recommender | head -n 1)")
    await at_last(partitions, lambda held: held == [32, 32])


async def test_the_cluster_profile_leaves_the_sandbox_out(compose_plugin):
    def services(*flags):
        return run("docker", "compose", *flags, "config", "--services")

    default, own = set((await services()).split()), set((await services("--profile=cluster")).split())
    assert (default - own, own - default) == ({"sandbox"}, {"kubeconfig"})
    assert own >= {role.name for role in ROLES}
