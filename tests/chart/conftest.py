import pytest

from trimtab_sandbox import binaries


@pytest.fixture(scope="session")
async def helm():
    return await binaries.helm(print)
