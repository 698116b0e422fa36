"""Twice as many requests as servers, all at once, through two allocators. One is killed, and NATS is wiped."""

import asyncio
import itertools
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import cyclopts

from benchmarks.game.rush import ask_all, sandbox_for, strike, until_heard
from benchmarks.game.stage import server_set, staged
from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import GameServer
from trimtab.messages.allocation import AllocationRequest
from trimtab_sandbox import manifests
from trimtab_sandbox.sandbox import Sandbox


@dataclass
class Outcome:
    succeeded: int
    shared_servers: int  # that went to two requests, by any reply or any version of the GameServer
    greedy_requests: int  # that had two servers
    unclaimed: int  # allocated, though their request was told otherwise
    retries: Counter[str]
    killed_at: int  # allocations made by then
    wiped_at: int
    seconds: float


async def storm(sandbox: Sandbox, namespace: str, servers: int) -> Outcome:
    async with staged(sandbox.kube, namespace) as stage:
        await manifests.apply(sandbox.kube, [server_set(namespace, servers)])
        await stage.until(namespace, servers, keys.STATE, "Ready")
        await until_heard(sandbox, namespace, servers)
        holders: defaultdict[str, set[str]] = defaultdict(set)

        def note(game: GameServer) -> None:
            if game.key.namespace == namespace and (request := game.metadata.labels.get(keys.ALLOCATION_ID)):
                holders[game.key.name].add(request)

        stage.games.on_change(note)
        started, retries = time.monotonic(), Counter[str]()
        faults = asyncio.create_task(strike(sandbox, holders, servers))
        requests = [AllocationRequest(namespace, f"match-{number}") for number in range(2 * servers)]
        replies = await ask_all(sandbox, requests, retries)
        seconds, (killed_at, wiped_at) = time.monotonic() - started, await faults
        await sandbox.until_ready()  # by which time no patch can still be in flight
        for game in await sandbox.kube.list(GAME_SERVER, namespace):
            note(game)

    won = {request: reply.game_server_name for request, reply in replies.items() if reply.state == "Allocated"}
    unclaimed = sum(won.get(request) != name for name, requests in holders.items() for request in requests)
    for request, name in won.items():
        holders[name].add(request)
    shared = sum(len(requests) > 1 for requests in holders.values())
    greedy = sum(count > 1 for count in Counter(itertools.chain(*holders.values())).values())
    return Outcome(len(won), shared, greedy, unclaimed, retries, killed_at, wiped_at, seconds)


async def main(*, servers: int = 1000) -> None:
    async with sandbox_for(servers) as sandbox:
        found = await storm(sandbox, "storm", servers)
    print(f"{2 * servers} requests for {servers} servers took {found.seconds:.0f} s; retries: {dict(found.retries)}")
    print(f"An allocator was killed after {found.killed_at} allocations, and NATS was wiped after {found.wiped_at}.")
    print(f"Succeeded: {found.succeeded}")
    print(f"Servers with two requests: {found.shared_servers}")
    print(f"Requests with two servers: {found.greedy_requests}")
    print(f"Servers whose request was told otherwise: {found.unclaimed}")
    if (found.succeeded, found.shared_servers, found.greedy_requests, found.unclaimed) != (servers, 0, 0, 0):
        sys.exit(1)


if __name__ == "__main__":
    cyclopts.run(main)
