import os
import subprocess

import pytest

# Every container is removed by the block that started it, and the reaper's image may not be there to pull.
os.environ.setdefault("TESTCONTAINERS_RYUK_DISABLED", "true")


def need(command, lack):
    """Skip on a user's machine. In CI nothing may be missing."""
    try:
        present = subprocess.run(command, capture_output=True, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        present = False
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the container tests need {lack}")


@pytest.fixture(scope="session")
def nats_image():
    """Builds our images too."""
    need(["docker", "info"], "a Docker engine, and none answers")
    need(
        ["deploy/image/bases.sh", "python"],
        "a base image: none can be pulled, and making one takes root and mmdebstrap",
    )
    subprocess.run(["deploy/image/build.sh"], check=True)
    return subprocess.run(
        ["deploy/image/bases.sh", "nats"], check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


@pytest.fixture(scope="session")
def compose_plugin(nats_image):
    need(["docker", "compose", "version"], "the `docker compose` plugin")
