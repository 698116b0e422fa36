"""Follows a node agent's readings of one container's CPU, and keeps the answer to a stall until the laws catch up.

A reading is of a period, or of the one second in which a stall began. The laws get only the first kind, since their
filters count on evenly spaced samples and that second was picked for being the worst.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab.api.workload_size import Floor
from trimtab.messages.nodescales import VOID_AFTER_PERIODS
from trimtab.messages.samples import Usage
from trimtab.sizing import constants, stalls
from trimtab.sizing.floors import raised
from trimtab.sizing.observation import Observation
from trimtab.sizing.pressure import Pressure
from trimtab.sizing.timeline import Timeline


class Relief(NamedTuple):
    """What a container was given for a stall."""

    amount: int
    until: float
    cause: str = ""


def lasting(relief: Relief | None, now: float) -> Relief | None:
    return relief if relief and now < relief.until else None


def larger(old: Relief | None, new: Relief) -> Relief:
    return old if old and old.amount > new.amount else new


@dataclass
class KernelCpu:
    newest: Usage | None = None
    pressure: Pressure | None = None  # in that reading
    is_stalling: bool = False  # no period has ended since a stall of any kind was told
    limit: Relief | None = None
    request: Relief | None = None
    crowded: Floor | None = None  # above a request under which it waited for a whole period
    _stalled_at: float = -math.inf  # when it last waited behind its quota
    _starved_under: float = math.inf  # the first quota of this spell that hid its demand
    _report: Usage | None = None  # the newest of a whole period
    _quotas: Timeline = field(default_factory=Timeline)
    _requests: Timeline = field(default_factory=Timeline)

    def is_watched(self, now: float) -> bool:
        """Whether a stall would be told at once. An agent that restarts changes no size."""
        return self.newest is not None and now - self.newest.time.timestamp() < constants.AGENT_AWAY_SECONDS

    def is_draining(self, now: float, period: float) -> bool:
        """Whether it may still be working off what queued behind its quota, so that its use overstates its load."""
        return now - self._stalled_at < constants.DRAINING_PERIODS * period

    def for_the_laws(self, usage: Usage | None, period: float) -> Usage | None:
        """The newest usage that is of a whole period."""
        self.is_stalling = usage is not None and stalls.is_moment(usage, period)
        if usage is None or not self.is_stalling:
            self._report = usage
        elif self._report and (usage.time - self._report.time).total_seconds() > VOID_AFTER_PERIODS * period:
            return None
        return self._report

    def note_time(self, now: float, request: int) -> None:
        self._requests.note(now, request, since=now)
        self.limit, self.request = lasting(self.limit, now), lasting(self.request, now)

    def note(self, seen: Observation, usage: Usage, template_limit: int, use: float, period: float) -> None:
        """Each reading counts once, however often it is repeated. `use` is the recent use, in cores."""
        if self.newest and (usage.time, usage.window) <= (self.newest.time, self.newest.window):
            return
        self.newest = usage
        self._note_quota(seen, usage, template_limit, period)
        self._note_neighbours(seen, usage, use, period)

    def _note_quota(self, seen: Observation, usage: Usage, template_limit: int, period: float) -> None:
        self.pressure, end = None, usage.time.timestamp()
        if not (limit := seen.container.size.cpu.limit):
            return
        # The kernel has a new quota a second or two before the pod's status shows it.
        quota = _within_a_step(round(1000 * usage.quota), limit) if usage.quota else limit
        quota = max(quota, constants.SMALLEST_QUOTA)
        self._quotas.note(end, quota, since=end)
        if not stalls.is_moment(usage, period):
            quota = min(quota, round(self._quotas.least(end - usage.window, end)))
        if not self.is_draining(end, period):
            self._starved_under = math.inf
        goes_on = quota > self._starved_under
        self.pressure = stalls.behind_quota(seen, usage, quota, template_limit, period, goes_on=goes_on)
        if self.pressure:
            self._stalled_at = end
            if self.pressure.wanted >= constants.STALL_GROWTH * quota:
                self._starved_under = min(self._starved_under, quota)
            cause = f"{usage.throttled:.0%} of its periods ran out of a quota of {quota}m"
            self.limit = larger(self.limit, Relief(self.pressure.wanted, _kept_until(usage, period), cause))

    def _note_neighbours(self, seen: Observation, usage: Usage, use: float, period: float) -> None:
        end = usage.time.timestamp()
        request = round(self._requests.least(end - usage.window, end))
        if (wanted := stalls.behind_neighbours(seen, usage, request, period)) is None:
            return
        wanted, waited = _within_a_step(wanted, request), stalls.waited_for_the_node(usage)
        sign = (
            f"used {1000 * usage.cores:.0f}m of a full node" if waited is None else f"waited {waited:.0%} of the time"
        )
        cause = f"with a request of {request}m it {sign}"
        self.request = larger(self.request, Relief(wanted, _kept_until(usage, period), cause))
        if not stalls.is_moment(usage, period):
            floor = min(math.ceil(constants.FLOOR_AFTER_THROTTLING * request), wanted)
            self.crowded = raised(self.crowded, floor, end, use)


def _within_a_step(millicores: int, present: int) -> int:
    """So that one wild reading cannot take a node."""
    return min(millicores, max(constants.LARGEST_GROWTH * present, present + constants.LARGEST_SMALL_GROWTH))


def _kept_until(usage: Usage, period: float) -> float:
    return usage.time.timestamp() + constants.RELIEF_PERIODS * period
