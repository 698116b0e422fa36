"""Probes of all four kinds, and what their verdicts do. The servers that answer them listen on the pods' addresses."""

import asyncio
from contextlib import suppress

from aiohttp import web
from grpclib.health.check import ServiceStatus
from grpclib.health.service import Health

from tests.game.arena import scenario
from tests.game.manifests import HELD, HOLD, HOOK, quality
from tests.waiting import steady
from trimtab.api.game import keys
from trimtab.runtime.grpc import serving_grpc
from trimtab.runtime.health import serving
from trimtab_sandbox.supervisor import free_port

PATIENT = {"timeoutSeconds": 40}  # so that a slow kubelet is not taken for a failed probe


def verdict(arena, id_, name):
    found = [each for each in arena.game(id_).status.service_qualities_conditions if each.name == name]
    return found and (found[0].status, found[0].result)


@scenario
async def test_exec_verdicts_edit_the_server_and_a_manual_edit_stands(arena):
    busy = {
        "state": False,
        "opsState": "Busy",
        "deletionPriority": "{{.Result}}",
        "labels": {"load": '{{if gt .Result "80"}}high{{else}}low{{end}}'},
    }
    idle = quality("idle", {"state": True, "opsState": "WaitToBeDeleted"}, busy)
    once = quality("warm", {"state": True, "updatePriority": 5}, {"state": False, "updatePriority": 9}, permanent=True)
    await arena.start(1, serviceQualities=[idle | PATIENT, once | PATIENT])
    await arena.becomes("WaitToBeDeleted", arena.ops_state, 0)
    await arena.becomes(("True", ""), verdict, arena, 0, "warm")
    await arena.script(0, idle={"exit": 1, "output": "100\n"}, warm={"exit": 1})
    await arena.becomes(("False", "100"), verdict, arena, 0, "idle")
    await arena.becomes(("False", ""), verdict, arena, 0, "warm")
    game = arena.game(0)
    assert (game.ops_state, game.spec.deletion_priority, game.spec.update_priority) == ("Busy", 100, 5)
    assert game.metadata.labels["load"] == "high"
    await arena.edit_game(0, opsState="Maintaining")
    await steady(lambda: arena.pod(0).metadata.resource_version, 3)
    assert arena.ops_state(0) == "Maintaining"
    await arena.script(0, idle={"exit": 1, "output": "many"})
    assert "'many'" in (await arena.event("InvalidDeletionPriority"))[0]


@scenario
async def test_a_server_stays_maintaining_until_its_health_recovers(arena):
    healthy = quality("healthy", {"state": False, "opsState": "Maintaining"}, {"state": True, "opsState": "None"})
    idle = quality("idle", {"state": True, "opsState": "WaitToBeDeleted"}, {"state": False, "opsState": "None"})
    await arena.start(1, serviceQualities=[healthy | PATIENT, idle | PATIENT])
    await arena.until(lambda: verdict(arena, 0, "idle") == verdict(arena, 0, "healthy") == ("True", ""))
    await arena.script(0, healthy={"exit": 1})
    await arena.becomes("Maintaining", arena.ops_state, 0)
    await arena.script(0, healthy={"exit": 1}, idle={"exit": 1})
    await arena.becomes(("False", ""), verdict, arena, 0, "idle")
    assert arena.ops_state(0) == "Maintaining"
    await arena.script(0, idle={"exit": 1})
    await arena.becomes("None", arena.ops_state, 0)


@scenario
async def test_a_quality_releases_the_delete_hook(arena):
    empty = quality("empty", {"state": True, "result": "drained", "labels": {HOLD: "false"}})
    await arena.start(1, template={"metadata": HELD}, lifecycle={"preDelete": HOOK}, serviceQualities=[empty])
    await arena.edit(replicas=0)
    await arena.becomes({0: "PreDelete"}, arena.states)
    await arena.script(0, empty={"output": "drained"})
    await arena.becomes([], arena.ids)


@scenario
async def test_http_tcp_and_grpc_probes_reach_the_pod_and_nothing_else(arena):
    http_port, grpc_port, strays = free_port(), free_port(), []
    probes = {
        "players": {
            "httpGet": {"port": "admin", "path": "players?team=red", "httpHeaders": [{"name": "X-Key", "value": "k"}]}
        },
        "moved": {"httpGet": {"port": http_port, "path": "/moved"}},
        "open": {"tcpSocket": {"port": http_port}},
        "serving": {"grpc": {"port": grpc_port}},
    }
    qualities = [quality(name, **probe) for name, probe in probes.items()]
    await arena.start(
        1, container={"ports": [{"name": "admin", "containerPort": http_port}]}, serviceQualities=qualities
    )
    for name in probes:
        await arena.becomes(("False", "connection refused"), verdict, arena, 0, name)

    async def handle(request):
        if request.path == "/moved":
            return web.Response(status=302, headers={"Location": "/elsewhere"}, text="moved")
        if request.path != "/players":
            strays.append(request.path)
        return web.Response(text=f"3|{request.query['team']}|{request.headers['X-Key']}\n")

    app, status, address = web.Application(), ServiceStatus(), arena.pod(0).status.pod_ip
    app.add_routes([web.get("/{any:.*}", handle)])
    status.set(True)
    async with serving(app, address, http_port), serving_grpc(Health({Health(): [status]}), address, grpc_port):
        for name, result in {"players": "3redk", "moved": "moved", "open": "", "serving": "SERVING"}.items():
            await arena.becomes(("True", result), verdict, arena, 0, name)
        status.set(False)
        await arena.becomes(("False", "NOT_SERVING"), verdict, arena, 0, "serving")
    assert strays == []


@scenario
async def test_probes_that_hang_or_flood_are_cut_off_and_delay_no_other(arena):
    port = free_port()
    qualities = [
        quality("stuck", timeoutSeconds=600),
        quality("late", timeoutSeconds=1),
        quality("loud"),
        quality("endless", httpGet={"port": port, "path": "/endless"}),
        quality("silent", httpGet={"port": port, "path": "/silent"}, timeoutSeconds=1),
        quality("quick"),
    ]
    await arena.start(1)
    await arena.script(0, stuck={"seconds": 600}, late={"seconds": 600}, loud={"output": "x" * 8192, "repeat": 10**6})

    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                await response.write(b"y" * 8192)
                await asyncio.sleep(0.01)
        return response

    async def silent(_):
        return await asyncio.sleep(3, web.Response())

    app = web.Application()
    app.add_routes([web.get("/endless", endless), web.get("/silent", silent)])
    async with serving(app, arena.pod(0).status.pod_ip, port):
        await arena.edit(serviceQualities=qualities)
        await arena.becomes(("True", ""), verdict, arena, 0, "quick")
        await arena.becomes(("True", "y" * 1024), verdict, arena, 0, "endless")
        await arena.becomes(("False", "the command wrote more than 256 KiB"), verdict, arena, 0, "loud")
        for name in ("late", "silent"):
            await arena.becomes(("False", "no answer in 1 s"), verdict, arena, 0, name)
    assert verdict(arena, 0, "stuck") == ("", "")
    assert arena.pod(0).condition(keys.GAME + "stuck") is None
