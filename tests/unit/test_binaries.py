"""The cache of downloaded programs."""

import asyncio

import pytest

from trimtab.errors import InputError
from trimtab_sandbox.binaries import _cached, kubernetes_version


async def test_tasks_of_one_loop_take_turns_and_only_the_first_fills_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    async def fetch():
        async with _cached("program") as (prefix, present):
            await asyncio.sleep(0)
            prefix.mkdir(exist_ok=True)
            return present

    assert await asyncio.gather(fetch(), fetch(), fetch()) == [False, True, True]


def test_the_flag_chooses_the_version_of_kubernetes_and_then_the_environment(monkeypatch):
    monkeypatch.delenv("TRIMTAB_KUBERNETES_BIN", raising=False)
    monkeypatch.setenv("TRIMTAB_KUBERNETES_VERSION", "1.33")
    assert (kubernetes_version("v1.33.4"), kubernetes_version()) == ("1.33.4", "1.33")
    monkeypatch.delenv("TRIMTAB_KUBERNETES_VERSION")
    assert kubernetes_version() == "1.34"


@pytest.mark.parametrize("version", ["1.32", "latest", "1.33/../..", "2.40", "1.33.*"])
def test_a_version_that_cannot_be_used_is_refused(version):
    with pytest.raises(InputError, match=r"--kubernetes-version: .* is not a version from 1\.33 on"):
        kubernetes_version(version)
