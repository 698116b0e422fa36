import pytest

from benchmarks.scheduling import oracle
from benchmarks.scheduling.generator import FOUNDATION
from trimtab_sandbox import binaries


@pytest.fixture(scope="module")
async def servers(tmp_path_factory):
    if not binaries.runs_here():
        pytest.skip("there are no Kubernetes binaries for this platform")
    async with oracle.running(tmp_path_factory.mktemp("oracle")) as real:
        await real.create(FOUNDATION)
        yield real


@pytest.fixture
async def real(servers):
    yield servers
    await servers.clear()
