"""Runs each server's probes on their periods, and writes their verdicts as conditions of the pod."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import aiohttp
from prometheus_client import Counter

from trimtab.api.game import keys
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.match import in_match
from trimtab.api.game.quality import Probe
from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.errors import UnavailableError
from trimtab.runtime import clock
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import log
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.qualities.firing import allocated_since
from trimtab_gameserver.qualities.occupancy import begins_matches, is_of_earlier_process, tells_occupancy
from trimtab_gameserver.qualities.probes import Result, run_probe
from trimtab_gameserver.qualities.verdict import Streak, condition_after
from trimtab_gameserver.view import View
from trimtab_gameserver.writer import StaleError, Writer

_AT_ONCE = 64  # for each quality of each set; and as many again for the pods that timed out last time
_PROBES = Counter("trimtab_probes_total", "Probes of service qualities, by how they ended.", ["result"])


class _Job(NamedTuple):
    uid: str
    name: str
    container: str
    probe: Probe
    tells_occupancy: bool
    begins_matches: bool


class _Jobs:
    """Of one set."""

    def __init__(self) -> None:
        self.tasks: dict[Key, dict[_Job, asyncio.Task[None]]] = {}
        self.turns: defaultdict[tuple[str, bool], asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE))


class Prober:
    def __init__(self, service: Service, view: View, writer: Writer, enabled: Callable[[], bool]) -> None:
        self._kube, self._view, self._writer, self._enabled = service.kube, view, writer, enabled
        self._sets: defaultdict[Key, _Jobs] = defaultdict(_Jobs)
        for result in ("passed", "failed", "unanswered"):
            _PROBES.labels(result)
        service.holding(self._connections)

    def track(self, server: Server) -> None:
        """Start and stop this server's probes to suit its pod and its set's qualities."""
        pod, wanted = server.pod, set()
        if pod and server.present and pod.status.phase == "Running" and self._enabled():
            first = next(iter(server.revision.containers), "") if server.revision else ""
            uid, qualities = pod.metadata.uid, server.fleet.spec.service_qualities
            wanted = {
                _Job(uid, q.name, q.container_name or first, q.with_defaults(), tells_occupancy(q), begins_matches(q))
                for q in qualities
            }
        jobs = self._sets[server.fleet.owner.key]
        running = jobs.tasks.pop(server.key, {})
        for job in running.keys() - wanted:
            running.pop(job).cancel()
        for job in wanted - running.keys():
            running[job] = asyncio.create_task(self._repeat(server.key, job, jobs))
        if running:
            jobs.tasks[server.key] = running

    def tracked(self) -> list[Key]:
        return [key for jobs in self._sets.values() for key in jobs.tasks]

    def forget(self, owner: Key) -> None:
        for running in self._sets.pop(owner, _Jobs()).tasks.values():
            for task in running.values():
                task.cancel()

    @asynccontextmanager
    async def _connections(self) -> AsyncIterator[None]:
        connector, jar = aiohttp.TCPConnector(limit=0, force_close=True), aiohttp.DummyCookieJar()
        async with aiohttp.ClientSession(
            connector=connector, cookie_jar=jar, auto_decompress=False, skip_auto_headers=["Accept-Encoding"]
        ) as self._http:
            try:
                yield
            finally:
                for owner in list(self._sets):
                    self.forget(owner)

    async def _repeat(self, key: Key, job: _Job, jobs: _Jobs) -> None:
        streak, slow = Streak(), False
        await asyncio.sleep(
            random.uniform(0, min(job.probe.period_seconds, 10))
        )  # a restart does not probe all at once
        while True:
            due = time.monotonic() + job.probe.period_seconds
            try:
                async with jobs.turns[job.name, slow]:
                    started = clock.now()
                    result = await self._probe(key, job, started)
                if result and self._says_nothing(key, job, result):
                    _PROBES.labels("unanswered").inc()
                    slow = result.timed_out
                elif result:
                    _PROBES.labels("passed" if result.passed else "failed").inc()
                    streak, slow = streak.after(result.passed), result.timed_out
                    await self._publish(key, job, streak, result, started.replace(microsecond=0))
            except UnavailableError:
                _PROBES.labels("unanswered").inc()
            except Exception as error:
                log.error("probe failed", pod=str(key), quality=job.name, exc_info=error)
            await asyncio.sleep(due - time.monotonic())

    async def _probe(self, key: Key, job: _Job, now: datetime) -> Result | None:
        if (pod := self._pod(key, job)) is None or (status := pod.container_status(job.container)) is None:
            return None
        since = status.state.running.started_at if status.state.running else None
        if since is None or now - since < timedelta(seconds=job.probe.initial_delay_seconds) or not pod.status.pod_ip:
            return None
        return await run_probe(job.probe, pod, job.container, self._kube, self._http)

    async def _publish(self, key: Key, job: _Job, streak: Streak, result: Result, started: datetime) -> None:
        if (pod := self._pod(key, job)) is None:
            return
        game = self._view[GAME_SERVER].get(key)
        if (allocated := game and allocated_since(game, pod, clock.now())) and started <= allocated <= clock.now():
            return  # as a verdict it would be too old to act on, and the next one would be no change
        old = pod.condition(keys.GAME + job.name)
        if old and job.begins_matches and is_of_earlier_process(old.last_probe_time, pod, job.container):
            old = None
        if new := condition_after(old, job.probe, streak, result.message, started):
            body = {"status": {"conditions": [{"type": keys.GAME + job.name, **new}]}}
            with suppress(StaleError):
                await self._writer.set_pod_status(pod, body)

    def _says_nothing(self, key: Key, job: _Job, result: Result) -> bool:
        """A game that is too busy to answer has not said that its players have come, or gone."""
        is_silence = job.tells_occupancy and (result.timed_out or result.unreached)
        return is_silence and in_match(self._view[GAME_SERVER].get(key), self._pod(key, job))

    def _pod(self, key: Key, job: _Job) -> Pod | None:
        pod = self._view[POD].get(key)
        return pod if pod and pod.metadata.uid == job.uid and pod.running and self._enabled() else None
