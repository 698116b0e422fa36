"""What holds while things break. These tests kill the services, so each runs alone."""

import asyncio
import itertools
import os
import random
import signal
from contextlib import AsyncExitStack, suppress

import aiohttp

from benchmarks.game.backfill import backfill
from benchmarks.game.storm import storm
from tests.game.arena import Arena
from tests.game.manifests import rolling
from tests.waiting import eventually
from trimtab.api.game import keys
from trimtab.api.game.ids import Ids
from trimtab.api.game.kinds import GAME_SERVER, WHOLE_SET
from trimtab.api.kinds import POD
from trimtab.kube.client import ignoring

SEEDS = range(int(os.environ.get("TRIMTAB_TEST_SEED", "0")), int(os.environ.get("TRIMTAB_TEST_SEED", "0")) + 4)
MOVES = int(os.environ.get("TRIMTAB_TEST_MOVES", "50"))


class Walk:
    """Random moves on one set, and a referee who sees every version of its objects.

    One etcd numbers the versions of all kinds, so they can be put in order afterwards.
    """

    def __init__(self, arena, seed):
        self.arena, self.seed, self.chance = arena, seed, random.Random(seed)
        self.versions, self.sabotaged, self.matches, self.builds = {}, set(), {}, itertools.count(2)
        self.in_place, self.ever_reserved = seed % 2 == 0, set()
        for informer in (arena.watch.pods, arena.watch.games, arena.watch.sets):
            informer.on_change(self._note)

    def _note(self, item):
        if item.key.namespace == self.arena.name:
            self.versions[int(item.metadata.resource_version)] = item

    async def start(self):
        await self.arena.start(
            4,
            updateStrategy=rolling("InPlaceIfPossible" if self.in_place else "ReCreate", maxUnavailable=2),
            template={"reclaimPolicy": ("Cascade", "Delete")[self.seed // 2 % 2]},
            scaleStrategy={"scaleDownStrategyType": "ReserveIds" if self.seed % 3 == 1 else "General"},
        )

    async def run(self):
        moves = [self.scale, self.scale, self.reserve, self.update, self.allocate, self.allocate, self.allocate]
        moves += [self.release, self.mark, self.fail]
        for _ in range(MOVES):
            with ignoring(404, 409):
                await self.chance.choice(moves)()
            await asyncio.sleep(self.chance.choice([0, 0, 0.05, 0.3, 1.5]))

    async def scale(self):
        await self.arena.edit(replicas=self.chance.randrange(8))

    async def reserve(self):
        ids = self.chance.sample(range(8), self.chance.randrange(3))
        self.ever_reserved.update(ids)
        await self.arena.edit(reserveGameServerIds=ids)

    async def update(self):
        await self.arena.set_template(image=f"game:{next(self.builds)}")

    async def allocate(self):
        request = f"match-{self.chance.random()}"
        process = self.chance.choice(["gameserver", "gameserver-2"])
        with suppress(aiohttp.ClientError):
            _, reply = await self.arena.post(
                "allocate", {"namespace": self.arena.name, "requestId": request}, process=process
            )
            if reply.get("state") == "Allocated":
                self.matches[request] = reply["id"]

    async def release(self):
        if taken := [id_ for id_, game in self.arena.games().items() if game.ops_state == "Allocated"]:
            await self.arena.edit_game(self.chance.choice(taken), opsState=self.chance.choice(["None", "Kill"]))

    async def mark(self):
        if idle := [game for game in self.arena.games().values() if game.ops_state != "Allocated"]:
            game = self.chance.choice(idle)
            spec = {
                "opsState": self.chance.choice(["Kill", "WaitToBeDeleted", "Maintaining", "None"]),
                "deletionPriority": 1,
            }
            await self.arena.kube.patch(
                GAME_SERVER, game.key, {"metadata": {"resourceVersion": game.metadata.resource_version}, "spec": spec}
            )

    async def fail(self):
        if pods := list(self.arena.pods().values()):
            pod = self.chance.choice(pods)
            self.sabotaged.add(pod.metadata.uid)
            if self.chance.random() < 0.5:
                await self.arena.kube.delete(POD, pod)
            else:
                body = {"metadata": {"resourceVersion": pod.metadata.resource_version}, "status": {"phase": "Failed"}}
                await self.arena.kube.patch(POD, pod.key, body, "status")

    async def converge(self):
        arena = self.arena

        def is_at_rest():
            owner, games = arena.owner(), arena.games()
            busy = {id_ for id_, game in games.items() if game.ops_state == "Allocated"}
            reserved = Ids.from_entries(owner.spec.reserve_game_server_ids)
            # An id that was reserved during its match has left, even if the reservation has since been lifted.
            leaving = (busy & self.ever_reserved) - set(Ids.parse(arena.managed()))
            members = [id_ for id_ in games if id_ not in leaving]
            image = owner.spec.game_server_template.spec["containers"][0]["image"]
            return (
                arena.ids() == list(games)
                and members == list(Ids.parse(arena.managed()))
                and len(members) == max(owner.spec.replicas, len(busy - leaving))
                and not any(id_ in reserved for id_ in members)
                and all(game.status.current_state == "Ready" and game.ops_state != "Kill" for game in games.values())
                and all(arena.images().get(id_) == image for id_ in games.keys() - busy)
            )

        await arena.until(is_at_rest, within=120)
        await arena.settled()

    def judge(self):
        """Returns how many endings of a pod, and changes of an image, it has judged."""
        pods, games, dropped, judged = {}, {}, set(), 0
        for version, item in sorted(self.versions.items()):
            if isinstance(item, WHOLE_SET.type):
                acted_on = Ids.parse(item.metadata.annotations.get(keys.RESERVED_IDS, ""))
                managed = Ids.parse(item.metadata.annotations.get(keys.MANAGED_IDS, ""))
                assert not any(id_ in acted_on for id_ in managed), f"a reserved id is managed at {version}"
                for id_, pod in pods.items():
                    if id_ not in managed:
                        dropped.add(pod.metadata.uid)
                continue
            id_ = int(item.key.name.rpartition("-")[2])
            if isinstance(item, GAME_SERVER.type):
                games[id_] = item
                continue
            before, pods[id_], uid, game = pods.get(id_), item, item.metadata.uid, games.get(id_)
            if id_ not in managed:
                dropped.add(uid)
            if before is None or before.metadata.uid in self.sabotaged:
                continue
            replaced = before.metadata.uid != uid
            ends = not before.metadata.deletion_timestamp and (replaced or item.metadata.deletion_timestamp)
            if ends or (not replaced and before.spec.containers != item.spec.containers):
                judged += 1
                serves = game and game.metadata.annotations.get(keys.POD_UID) == before.metadata.uid
                assert not (serves and game.ops_state == "Allocated"), f"{item.key} lost its match at {version}"
            if ends and before.metadata.uid not in dropped:
                chosen = game and keys.UPDATING in game.metadata.annotations
                recreated = not self.in_place and (chosen or replaced)
                assert recreated, f"{item.key} survived and lost its pod at {version}"
        return judged


async def test_random_edits_allocations_failures_and_restarts(sandbox, watch):
    async def restart_controllers():
        chance = random.Random(SEEDS.start)
        for name in itertools.cycle(["gameserver", "gameserver-2"]):
            await asyncio.sleep(chance.uniform(3, 6))
            os.kill(pid := sandbox.supervisor.pids[name], chance.choice([signal.SIGKILL, signal.SIGTERM]))
            await eventually(lambda: sandbox.supervisor.pids.get(name) not in (None, pid))  # noqa: B023
            await sandbox.until_ready()  # or a slow machine would have no controller most of the time

    await sandbox.until_ready()
    async with AsyncExitStack() as stack:
        walks = [Walk(await stack.enter_async_context(Arena(sandbox, watch)), seed) for seed in SEEDS]
        await asyncio.gather(*(walk.start() for walk in walks))
        restarts = asyncio.create_task(restart_controllers())
        try:
            await asyncio.gather(*(walk.run() for walk in walks))
        finally:
            restarts.cancel()
        await asyncio.gather(*(walk.converge() for walk in walks))
        judged, matches = sum(walk.judge() for walk in walks), sum(len(walk.matches) for walk in walks)
    print(f"{judged} removals and updates judged, {matches} matches, deaths: {sandbox.supervisor.deaths}")
    assert min(judged, matches) > 0


async def test_a_storm_of_requests_through_a_kill_and_a_wipe(sandbox):
    await sandbox.until_ready()
    found = await storm(sandbox, "storm", 100)
    assert (found.succeeded, found.shared_servers, found.greedy_requests, found.unclaimed) == (100, 0, 0, 0)


async def test_a_storm_of_backfills_through_a_kill_and_a_wipe(sandbox):
    await sandbox.until_ready()
    found = await backfill(sandbox, "backfill", players=300, servers=8, capacity=30)
    assert (found.succeeded, found.overfull, found.miscounted, found.misplaced) == (240, 0, 0, 0)
