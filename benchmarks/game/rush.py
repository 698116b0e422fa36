"""What the storms share: clients that all ask at once and retry, and the faults that they meet."""

import asyncio
import itertools
import os
import resource
import shutil
import signal
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Sequence, Sized
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import msgspec

from benchmarks.game.stage import PODS_PER_NODE, SERVICES, SET
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.api.meta import Key
from trimtab.bus.connection import Bus, BusSettings
from trimtab.errors import UnavailableError
from trimtab.messages.allocation import ALLOCATE, AllocationReply, AllocationRequest
from trimtab.runtime.backoff import backoff
from trimtab_cli.output import progress
from trimtab_sandbox.sandbox import Options, Sandbox

ALLOCATORS = ("gameserver", "gameserver-2")


@asynccontextmanager
async def sandbox_for(servers: int) -> AsyncIterator[Sandbox]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    options = Options(nodes=1 + servers // PODS_PER_NODE, replicas=len(ALLOCATORS), services=SERVICES)
    with tempfile.TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), options, progress) as sandbox:
            yield sandbox


async def until_heard(sandbox: Sandbox, namespace: str, servers: int) -> None:
    """Until the replica that holds the set has seen all its servers; the other follows the same stream."""
    while owner := await sandbox.kube.get(WHOLE_SET, Key(namespace, SET)):
        if owner.status.ready_replicas >= servers:
            return
        await asyncio.sleep(0.2)


async def strike(sandbox: Sandbox, granted: Sized, total: int) -> tuple[int, int]:
    """Kill an allocator, and later wipe NATS, as `granted` grows. Returns its size at each."""
    made = []
    for share, victim in ((0.2, ALLOCATORS[0]), (0.5, "nats")):
        while len(granted) < share * total:  # noqa: ASYNC110
            await asyncio.sleep(0.002)
        os.kill(sandbox.supervisor.pids[victim], signal.SIGKILL)
        made.append(len(granted))
    while "nats" in sandbox.supervisor.pids:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    shutil.rmtree(sandbox.describe().nats_store)
    return made[0], made[1]


async def ask_all(
    sandbox: Sandbox, requests: Sequence[AllocationRequest], retries: Counter[str]
) -> dict[str, AllocationReply]:
    """Each retry goes another way: to one allocator, to the other, or over NATS to either."""
    bus, ports = Bus(BusSettings(nats_url=sandbox.describe().nats), "storm"), sandbox.describe().ports
    await bus.connect()

    async def send(http: aiohttp.ClientSession, request: AllocationRequest, way: int) -> AllocationReply:
        if way == len(ALLOCATORS):
            return await bus.ask(ALLOCATE, request, 10)
        url = f"http://{ports[ALLOCATORS[way]]['api']}/v1/allocate"
        async with http.post(url, data=msgspec.json.encode(request), raise_for_status=True) as response:
            return msgspec.json.decode(await response.read(), type=AllocationReply)

    async def ask(http: aiohttp.ClientSession, number: int) -> tuple[str, AllocationReply]:
        request = requests[number]
        for attempt in itertools.count():
            try:
                reply = await send(http, request, (number + attempt) % (len(ALLOCATORS) + 1))
                if reply.state != "Contention":
                    break
                retries["Contention"] += 1
            except (aiohttp.ClientError, UnavailableError, TimeoutError) as error:
                retries["503" if isinstance(error, aiohttp.ClientResponseError) else "no answer"] += 1
            await asyncio.sleep(backoff(attempt + 1, most=4))
        return request.request_id, reply

    try:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            return dict(await asyncio.gather(*(ask(http, number) for number in range(len(requests)))))
    finally:
        await bus.close()
