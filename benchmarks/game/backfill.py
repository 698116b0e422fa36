"""More players than places, all at once, through two allocators. One is killed, and NATS is wiped.

Each request joins a running match if it can, and else begins one. It adds 1 to a counter and its player to a list.
"""

import asyncio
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
from trimtab.messages.allocation import AllocationRequest, CounterAction, ListAction, ServerSelector
from trimtab_sandbox import manifests
from trimtab_sandbox.sandbox import Sandbox


@dataclass
class Outcome:
    succeeded: int
    overfull: int  # servers that passed their capacity, by the replies or in any version
    miscounted: int  # servers whose counter and list differed in any version, as they would if a retry added again
    misplaced: int  # players who were ever on a server other than the one in their reply, or are not on that one
    retries: Counter[str]
    killed_at: int  # places taken by then
    wiped_at: int
    seconds: float


async def backfill(sandbox: Sandbox, namespace: str, players: int, servers: int, capacity: int) -> Outcome:
    seen_on: defaultdict[str, set[str]] = defaultdict(set)
    overfull, miscounted = set[str](), set[str]()

    def note(game: GameServer) -> None:
        if game.key.namespace == namespace:
            seats, names = game.spec.counters["seats"], game.spec.lists["players"]
            for player in names.values:
                seen_on[player].add(game.key.name)
            if max(seats.count, names.count) > capacity:
                overfull.add(game.key.name)
            if seats.count != names.count:
                miscounted.add(game.key.name)

    async with staged(sandbox.kube, namespace) as stage:
        places = {"counters": {"seats": {"capacity": capacity}}, "lists": {"players": {"capacity": capacity}}}
        await manifests.apply(sandbox.kube, [server_set(namespace, servers, **places)])
        await stage.until(namespace, servers, keys.STATE, "Ready")
        await until_heard(sandbox, namespace, servers)
        stage.games.on_change(note)
        started, retries = time.monotonic(), Counter[str]()
        faults = asyncio.create_task(strike(sandbox, seen_on, servers * capacity))
        replies = await ask_all(sandbox, [_joining(namespace, f"player-{n}") for n in range(players)], retries)
        seconds, (killed_at, wiped_at) = time.monotonic() - started, await faults
        await sandbox.until_ready()  # by which time no patch can still be in flight
        games = await sandbox.kube.list(GAME_SERVER, namespace)

    for game in games:
        note(game)
    told = {player: reply.game_server_name for player, reply in replies.items() if reply.state == "Allocated"}
    seated = {player: game.key.name for game in games for player in game.spec.lists["players"].values}
    overfull |= {name for name, count in Counter(told.values()).items() if count > capacity}
    misplaced = sum(seen_on[each] != {told.get(each)} or each not in seated for each in {*told, *seen_on})
    return Outcome(len(told), len(overfull), len(miscounted), misplaced, retries, killed_at, wiped_at, seconds)


def _joining(namespace: str, player: str) -> AllocationRequest:
    return AllocationRequest(
        namespace,
        player,
        (ServerSelector(game_server_state="Allocated"), ServerSelector()),
        counters={"seats": CounterAction("Increment", 1)},
        lists={"players": ListAction((player,))},
    )


async def main(*, players: int = 2000, servers: int = 50, capacity: int = 30) -> None:
    async with sandbox_for(servers) as sandbox:
        found = await backfill(sandbox, "backfill", players, servers, capacity)
    places = servers * capacity
    print(f"{players} requests for {places} places took {found.seconds:.0f} s; retries: {dict(found.retries)}")
    print(f"An allocator was killed after {found.killed_at} places, and NATS was wiped after {found.wiped_at}.")
    print(f"Succeeded: {found.succeeded}")
    print(f"Servers over their capacity: {found.overfull}")
    print(f"Servers that counted a player twice: {found.miscounted}")
    print(f"Players who are not just where they were told: {found.misplaced}")
    if (found.succeeded, found.overfull, found.miscounted, found.misplaced) != (min(players, places), 0, 0, 0):
        sys.exit(1)


if __name__ == "__main__":
    cyclopts.run(main)
