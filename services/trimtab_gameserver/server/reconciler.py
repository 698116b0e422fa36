"""Runs the steps of one server until none has anything to do. It alone creates and deletes that server's pod."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from msgspec.structs import replace

from trimtab.api.game.ids import split_name
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET, INGRESS, WHOLE_SET
from trimtab.api.kinds import CLAIM, NODE, POD, SERVICE, VOLUME
from trimtab.api.meta import Key, Object
from trimtab.api.storage import PersistentVolumeClaim
from trimtab.errors import InputError
from trimtab.kube.client import ApiError
from trimtab.runtime import clock
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.service import Service
from trimtab_gameserver.actions import Action, Event
from trimtab_gameserver.fleet.fleet import Fleet, Server
from trimtab_gameserver.networks import upkeep
from trimtab_gameserver.networks.host_ports import HostPorts
from trimtab_gameserver.networks.shared_ports import SharedPorts
from trimtab_gameserver.qualities.firing import fire
from trimtab_gameserver.qualities.prober import Prober
from trimtab_gameserver.role import ESSENTIAL
from trimtab_gameserver.sdk import steps as sdk
from trimtab_gameserver.sdk.sidecar import Sidecars
from trimtab_gameserver.server import birth, capacity, claims, hooks, lifecycle, lifetime, matches, overrides
from trimtab_gameserver.server.mirror import mirror
from trimtab_gameserver.server.report import report
from trimtab_gameserver.server.restoration import DeletedGames
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.view import View, owner_by_name, server_of
from trimtab_gameserver.writer import HeldError, Mandate, Outcome, StaleError, Writer

Step = Callable[[Server, Surroundings], list[Action]]

STEPS: tuple[Step, ...] = (
    *(birth.adopt_pod, lifetime.delete_game, lifetime.forget_pod, capacity.seed, matches.clear_match),
    *(birth.create_pod, hooks.set_gates, lifetime.create_game, matches.keep_match, lifetime.tend_game),
    *(sdk.forget_game, sdk.notice_exit, sdk.set_gate, sdk.replace_ended),
    *(matches.notice_loss, matches.expire_allocation, fire),
    *(lifecycle.advance, overrides.apply_images, overrides.apply_sizes),
    *(upkeep.keep_objects, mirror, report, lifecycle.clear_mark, upkeep.warn),
    *(lifecycle.delete_finished, claims.retain),
)

_ROUNDS = 8
_AT_ONCE = 16
_RETRY_SECONDS = 5


@dataclass
class _Lanes:
    """One set's turns at the API server. A rush of new pods delays neither its running servers nor another set."""

    new: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))
    running: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2 * _AT_ONCE))
    refusal: str = ""  # of the last pod that we tried to create
    closed_until: float = 0


class Servers:
    def __init__(
        self, service: Service, view: View, writer: Writer, prober: Prober, host_ports: range, sidecars: Sidecars | None
    ) -> None:
        self._cache, self._view, self._writer, self._prober = service.cache, view, writer, prober
        self.fleets: dict[Key, Fleet] = {}
        self._lanes: dict[Key, _Lanes] = {}
        self._working: dict[Key, asyncio.Task[Any] | None] = {}
        self.sidecars = sidecars
        self._ports = HostPorts(host_ports)
        self._shared_ports = SharedPorts()
        self._deleted_games = DeletedGames(view)
        self._refusal_listeners: list[Callable[[Key], None]] = []
        self._pods_on = view[POD].index(lambda pod: [pod.spec.node_name])
        self._queue = service.controller(
            "server",
            self.reconcile,
            keys=self._keys,
            needs=ESSENTIAL,
            partition=lambda key: partition_of(owner_by_name(key)),
            kind=GAME_SERVER,
        )
        view[POD].on_change(lambda pod: self._ports.settle(pod.key, view[POD].get(pod.key)))
        view[SERVICE].on_change(self._on_service)
        view.on_change((POD, GAME_SERVER, SERVICE, INGRESS), lambda item: self._add(item.key))
        view[CLAIM].on_change(lambda claim: self._add(server_of(claim)))
        service.cache[NODE].on_change(self._on_node)

    def hand_over(self, fleet: Fleet) -> None:
        old, self.fleets[fleet.owner.key] = self.fleets.get(fleet.owner.key), fleet
        self._lanes.setdefault(fleet.owner.key, _Lanes())
        if old is None or _bearing_on_all(old) != _bearing_on_all(fleet):
            changed = list(self._view.server_keys(fleet))
        else:
            ids = {*(old.managed - fleet.managed), *(fleet.managed - old.managed), *(old.overflow ^ fleet.overflow)}
            changed = list(map(fleet.key_of, sorted(ids | (fleet.orders.keys() - old.orders.keys()))))
        for key in changed:
            self._queue.add(key)

    def withdraw(self, owner: Key) -> None:
        self.fleets.pop(owner, None)
        self._lanes.pop(owner, None)
        self._prober.forget(owner)

    def look_again(self) -> None:
        for key in self._keys():
            self._queue.add(key)

    def refusal(self, owner: Key) -> str:
        return self._lanes[owner].refusal if owner in self._lanes else ""

    def on_refusal(self, listener: Callable[[Key], None]) -> None:
        self._refusal_listeners.append(listener)

    async def reconcile(self, key: Key) -> float | None:
        if (server := self._observe(key)) is None:
            return None
        if key in self._cache[POD].stubs or key in self._cache[GAME_SERVER].stubs:
            return 5  # what cannot be read would look absent, and may hold a match
        lanes = self._lanes[server.fleet.owner.key]
        async with lanes.running if server.named_pod else lanes.new:
            self._working[key] = asyncio.current_task()
            try:
                for _ in range(_ROUNDS):
                    outcome = await self._round(key, lanes)
                    if not outcome.changed:
                        return outcome.delay
            except HeldError:
                return 0.25
            finally:
                del self._working[key]
                self._shared_ports.settle(key, self._view[SERVICE].get(key))
                if server := self._observe(key):
                    self._ports.settle(key, server.named_pod)
                    self._prober.track(server)
        return 1

    async def _round(self, key: Key, lanes: _Lanes) -> Outcome:
        outcome, scene = Outcome(), None
        for step in STEPS:
            if scene is None:
                if (server := self._observe(key)) is None:
                    break
                scene = server, self._surroundings(server)
            server, around = scene
            if step is birth.create_pod and server.named_pod is None and time.monotonic() < lanes.closed_until:
                outcome.wake(around.now + timedelta(seconds=lanes.closed_until - time.monotonic()))
                continue
            try:
                if actions := step(server, around):
                    scene = None
                    await self._writer.run(actions, outcome, Mandate(server.fleet, partial(self._may_write, server)))
                    if step is birth.create_pod:
                        lanes.refusal, lanes.closed_until = "", 0
            except StaleError:
                outcome.changed = True
                break
            except (ApiError, InputError) as error:
                if isinstance(error, ApiError) and error.code not in (400, 403, 404, 413, 422):
                    raise
                self._refused(server, step, lanes, error.message if isinstance(error, ApiError) else str(error))
                outcome.wake(around.now + timedelta(seconds=_RETRY_SECONDS))
        return outcome

    def _refused(self, server: Server, step: Step, lanes: _Lanes, message: str) -> None:
        """The other steps go on. A quota that refuses one pod would refuse a thousand, so those wait."""
        owner, creating = server.fleet.owner, step is birth.create_pod
        self._writer.announce(
            Event(WHOLE_SET, owner, "Warning", "FailedCreate" if creating else "WriteRefused", message)
        )
        if creating:
            lanes.refusal, lanes.closed_until = lanes.refusal or message, time.monotonic() + _RETRY_SECONDS
            for listener in self._refusal_listeners:
                listener(owner.key)

    def _may_write(self, server: Server) -> bool:
        """Not if the set, its revision or this id's membership has changed since the plan."""
        owner, present = server.fleet.owner, self.fleets.get(server.fleet.owner.key)
        summary = self._view[GAME_SERVER_SET].get(owner.key)
        if not (summary and present and self._queue.may_write(server.key)) or summary.metadata.deletion_timestamp:
            return False
        current = summary.metadata.uid == owner.metadata.uid and (server.id in present.managed) == server.managed
        return current and present.update is server.fleet.update

    def _observe(self, key: Key) -> Server | None:
        name = split_name(key.name)
        fleet = self.fleets.get(Key(key.namespace, name[0])) if name else None
        return self._view.server(fleet, name[1]) if fleet and name else None

    def _surroundings(self, server: Server) -> Surroundings:
        view, (namespace, _), pod = self._view, server.key, server.pod
        found: list[PersistentVolumeClaim | None] = [*view.claims_of(server.key)]
        if pod:
            mounted = (volume.persistent_volume_claim for volume in pod.spec.volumes)
            found += [view[CLAIM].get(Key(namespace, each.claim_name)) for each in mounted if each]
        elif not server.fleet.stall:
            names = (claims.claim_name(template, server) for template in claims.claim_templates(server.fleet.owner))
            found += [view[CLAIM].get(Key(namespace, name)) for name in names]
        volumes = (self._cache[VOLUME].get(Key("", claim.spec.volume_name)) for claim in found if claim)
        return Surroundings(
            now=clock.now(),
            node=self._cache[NODE].get(Key("", pod.spec.node_name)) if pod else None,
            service=view[SERVICE].get(server.key),
            ingress=view[INGRESS].get(server.key),
            claims={claim.key.name: claim for claim in found if claim},
            volumes={volume.key.name: volume for volume in volumes if volume},
            deleted_game=self._deleted_games.get(server.key),
            sidecars=self.sidecars,
            take_ports=partial(self._ports.take, server.key),
            take_listeners=partial(self._shared_ports.take, server.key),
        )

    def _keys(self) -> Iterator[Key]:
        for fleet in list(self.fleets.values()):
            yield from self._view.server_keys(fleet)
        yield from self._prober.tracked()  # a server may have gone while the cache was in doubt

    def _add(self, key: Key | None) -> None:
        if key is None or owner_by_name(key) not in self.fleets:
            return
        # A reconcile plans again after each of its own writes, so they need not queue another.
        if key not in self._working or self._working[key] is not asyncio.current_task():
            self._queue.add(key)

    def _on_service(self, service: Object) -> None:
        self._shared_ports.settle(service.key, self._view[SERVICE].get(service.key))
        for rival in self._shared_ports.rivals(service.key):
            self._add(rival)

    def _on_node(self, node: Object) -> None:
        for pod in self._pods_on[node.key.name]:
            self._add(pod.key)


def _bearing_on_all(fleet: Fleet) -> object:
    spec = replace(fleet.spec, replicas=0, reserve_game_server_ids=())
    return fleet.owner.metadata.uid, spec, fleet.update, fleet.stall, fleet.pause
