"""Another project's CRD takes the place of ours, and erases the fields that we added."""

import copy
import os
import signal
from functools import partial, reduce

import pytest

from tests.integration.site import fetch
from tests.operations.estate import trimtab
from tests.waiting import eventually, steady, throughout
from trimtab.api.catalogue import DEFINITIONS
from trimtab.api.crd import INSTALL_COMMAND
from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import CRD, SLA
from trimtab.api.meta import Key
from trimtab.api.pause import CLUSTER_PAUSE
from trimtab.messages.catalogue import STREAMS


def definition_of(kind):
    return next(each for each in DEFINITIONS if each.kind is kind)


def without(kind, field):
    manifest = copy.deepcopy(definition_of(kind).manifest())
    *parents, name = f"spec.{field}".split(".")

    def step(schema, parent):
        return schema["properties"][parent].get("items", schema["properties"][parent])

    holder = reduce(step, parents, manifest["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    del holder["properties"][name]
    return manifest


def install(site, manifest):
    return site.kube.apply(CRD, Key("", manifest["metadata"]["name"]), manifest)


async def pauses(site):
    return [each.key.name for each in await site.kube.list(CLUSTER_PAUSE) if each.key.name.startswith("crd.")]


@pytest.fixture(autouse=True)
async def _left_as_found(site):
    yield
    for kind in (SLA, GAME_SERVER_SET):
        await install(site, definition_of(kind).manifest())
    await site.sandbox.until_ready()
    await trimtab(site, "resume", "--all")


async def test_a_preview_that_was_erased_stays_paused_until_someone_resumes(site, bus):
    await site.deploy(cpu="300m", mode="Preview")
    await site.condition("Ready", "Preview")
    readiness = partial(fetch, f"{site.sandbox.describe().health['resizer']}/readyz")
    await install(site, without(SLA, "mode"))
    _, text = await eventually(readiness, lambda reply: reply[0] == 503)
    assert f"lacks spec.mode; run: {INSTALL_COMMAND}" in text
    await site.edit(keepPeakPercent=1)
    writes = await steady(lambda: len(site.writes()), 0.5)

    await eventually(partial(pauses, site))
    await trimtab(site, "resume", "--all")
    await eventually(partial(pauses, site))  # it is too early
    assert len(site.writes()) == writes

    await install(site, definition_of(SLA).manifest())
    for stream in STREAMS:
        await bus.jetstream.delete_stream(stream.name)
    os.kill(site.sandbox.describe().pids["watcher"], signal.SIGTERM)
    paused = await site.condition("Paused", "Paused")
    assert "another project's CRD" in paused.message
    assert "trimtab resume --all" in paused.message
    assert (await site.kube.get(SLA, Key(site.name, "web"))).spec.mode == "Auto"
    await throughout(2, site.resizes, lambda resizes: not resizes)

    await trimtab(site, "resume", "--all")
    await eventually(site.resizes)


async def test_a_swap_is_seen_however_short_it_is(site):
    await install(site, without(GAME_SERVER_SET, "protectedOpsStates"))
    await install(site, definition_of(GAME_SERVER_SET).manifest())
    assert await eventually(partial(pauses, site)) == ["crd.gameserversets.game.kruise.io"]


def test_an_older_crd_of_ours_is_not_foreign():
    assert definition_of(GAME_SERVER_SET).complaint(older := without(GAME_SERVER_SET, "sdkServer"))
    assert not definition_of(GAME_SERVER_SET).is_foreign(older)
    assert definition_of(IHPA).is_foreign(without(IHPA, "portraitProviders.dynamic.algorithm"))
    for definition in DEFINITIONS:
        assert not definition.is_foreign(definition.manifest())
        assert all(definition.is_foreign(without(definition.kind, field)) for field in definition.additions)
