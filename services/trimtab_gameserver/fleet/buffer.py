"""The buffer rule: how many servers a set needs so that some are idle. Our own autoscaler and KEDA's both use it."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction

from trimtab.api.game import keys
from trimtab.api.game.autoscaling import Autoscaling
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import IDLE, KILL, WAIT_TO_BE_DELETED
from trimtab.errors import InputError
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import Action, Patch, WakeAt
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.fleet.places import Places
from trimtab_gameserver.stored import read_time


@dataclass(frozen=True)
class Census:
    """Over managed ids only. A server that is still starting is idle."""

    total: int
    idle: int
    waiting: int = 0
    killed: int = 0

    @classmethod
    def of(cls, ops_states: Iterable[str]) -> "Census":
        counts = Counter(ops_states)
        return cls(counts.total(), counts[IDLE], counts[WAIT_TO_BE_DELETED], counts[KILL])

    @property
    def busy(self) -> int:
        return self.total - self.idle - self.waiting - self.killed


@dataclass(frozen=True)
class Buffer:
    """Bounds on what is idle. One between 0 and 1 is a share of all that is idle or busy."""

    least: Fraction = Fraction(0)
    most: Fraction | None = None

    @classmethod
    def parse(cls, least: int | str | None, most: int | str | None, place: str) -> "Buffer":
        if not (low := re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]{1,18})?|\.[0-9]{1,18})|([0-9]{1,2})%", str(least or 0))):
            raise InputError(f"{place}.minAvailable", f"{str(least)[:40]!r} is not a count or a share of 0 or more")
        if most is None:
            return cls(_fraction(low))
        if not (high := re.fullmatch(r"([0-9]{1,19})|([0-9]{1,2})%", str(most))):
            cause = f"{str(most)[:40]!r} is not a whole number or a percentage of 0 or more"
            raise InputError(f"{place}.maxAvailable", cause)
        return cls(_fraction(low), _fraction(high))

    def minimum(self, census: Census) -> int:
        """A maximum that is a count caps it."""
        wanted = _count(self.least, census)
        return wanted if self.most is None or 0 < self.most < 1 else min(wanted, int(self.most))

    def maximum(self, census: Census) -> int | None:
        return None if self.most is None else max(_count(self.most, census), self.minimum(census))

    def surplus(self, census: Census) -> int:
        return 0 if (most := self.maximum(census)) is None else max(0, census.idle - most)

    def in_servers(self, places: Places, idle: int) -> tuple[int, int | None]:
        """For a buffer of places: the least and the most idle servers that keep it, where `idle` are now."""
        census = Census(places.free + places.taken, places.free)
        short = self.minimum(census) - places.free
        least = max(0, idle + math.ceil(Fraction(short, places.of_new if short > 0 else places.of_idle)))
        if (most := self.maximum(census)) is None:
            return least, None
        return least, max(least, idle + (most - places.free) // places.of_idle)

    def replicas(self, census: Census) -> int:
        if (short := self.minimum(census) - census.idle) > 0:
            return census.total + short
        return census.total - (census.waiting or self.surplus(census))

    def is_active(self, census: Census) -> bool:
        return self.least > 0 or census.total > census.waiting


def _fraction(number: re.Match[str]) -> Fraction:
    return Fraction(number[1] or f"{number[2]}/100")


def _count(bound: Fraction, census: Census) -> int:
    return max(1, math.ceil(bound * census.busy / (1 - bound))) if 0 < bound < 1 else math.ceil(bound)


def buffer_of(rule: Autoscaling) -> Buffer:
    return Buffer.parse(rule.min_available, rule.max_available, "spec.autoscaling")


def census_of(members: Iterable[Server]) -> Census:
    return Census.of(each.ops_state for each in members if each.ops_state != KILL)


def autoscale(rule: Autoscaling, census: Census, *, surplus_has_lasted: bool) -> int:
    """One number cannot both remove waiting servers and add idle ones, so `retire_waiting` does the first."""
    buffer = buffer_of(rule)
    short = max(0, buffer.minimum(census) - census.idle)
    wanted = census.total + short - (buffer.surplus(census) if surplus_has_lasted and not census.waiting else 0)
    return max(rule.min_replicas, min(wanted, rule.max_replicas))


def reason_for(rule: Autoscaling, census: Census) -> str:
    buffer, bounds = buffer_of(rule), f"{rule.min_replicas} to {rule.max_replicas} in all"
    least, most = buffer.minimum(census), buffer.maximum(census)
    idle = f"at least {least}" if most is None else f"{least} to {most}"
    return f"{census.idle} of {census.total} were idle, and the buffer rule keeps {idle} idle, with {bounds}"


def retire_waiting(rule: Autoscaling, servers: Iterable[Server], now: datetime) -> list[Action]:
    actions: list[Action] = []
    for server in servers:
        if not (server.game and server.managed) or server.ops_state != WAIT_TO_BE_DELETED or server.protected:
            continue
        pod = server.pod
        if pod and pod.metadata.labels.get(keys.OPS_STATE) != WAIT_TO_BE_DELETED:
            continue  # the pod is about to be given the time of the change
        since = read_time(pod.metadata.annotations.get(keys.OPS_STATE_TIME)) if pod else None
        if since and now < (due := since + timedelta(seconds=rule.scale_down_delay_seconds)):
            actions.append(WakeAt(due))
        else:
            summary = f"set to Kill: it has been {WAIT_TO_BE_DELETED} for {rule.scale_down_delay_seconds} s"
            why = verdicts.on_server(server, "kill", "Buffer", summary)
            actions.append(Patch(GAME_SERVER, server.game, {"spec": {"opsState": KILL}}, why=why))
    return actions
