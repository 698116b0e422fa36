"""One modelled pod under a control law, on a virtual clock, through the step that the recommender calls."""

import random
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from trimtab.api.size import Amount, Size
from trimtab.messages.nodescales import Binding
from trimtab.messages.samples import Usage
from trimtab.metrics.sidecar_format import SidecarReply
from trimtab.metrics.window import RollingWindow
from trimtab.sizing.laws import DEFAULT_LAW
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.policy import Bounds, Policy
from trimtab.sizing.state import PodState
from trimtab.sizing.step import step
from trimtab_workload.model import Load, PodModel

PERIOD = 5
_TICKS_PER_SECOND = 4
_LONG_AGO = datetime.fromtimestamp(-3600, UTC)


@dataclass(frozen=True, kw_only=True)
class Setup:
    law: str = DEFAULT_LAW
    target: float = 0.2
    millicores: int = 1000
    bounds: tuple[int, int] = (5, 64_000)
    window: float = 5
    kosmos_sidecar: bool = False  # only its three keys
    usage_interval: int | None = 15  # as metrics-server; None for no usage at all
    resize_delay: float = 1
    poisson_seed: int | None = None
    forget_at: tuple[int, ...] = ()  # seconds at which the recommender loses its memory


class Moment(NamedTuple):
    time: float
    response_time: float  # the model's own
    millicores: int
    binding: Binding


def run(setup: Setup, load_at: Callable[[float], Load], seconds: int) -> Iterator[Moment]:
    pod, window = PodModel(), RollingWindow(setup.window, 1 / _TICKS_PER_SECOND)
    policy = Policy(container="app", source="sidecar", target=setup.target, law=setup.law, cpu=Bounds(0, *setup.bounds))
    state = PodState()
    size, binding = setup.millicores, Binding.NO_SAMPLES
    resizes: deque[tuple[float, int]] = deque()
    usage, cpu_seconds = None, 0.0
    chance = random.Random(setup.poisson_seed)
    spread = 0.0

    for tick in range(1, seconds * _TICKS_PER_SECOND + 1):
        now, length = tick / _TICKS_PER_SECOND, 1 / _TICKS_PER_SECOND
        if resizes and resizes[0][0] < now:
            _, size = resizes.popleft()
        load = load_at(now - length)
        if setup.poisson_seed is not None and load.rate:
            if (now - length) % PERIOD == 0:
                spread = chance.gauss(0, (load.rate * PERIOD) ** -0.5)
            load = load._replace(rate=load.rate * max(1 + spread, 0))
        outcome = pod.step(load, size / 1000, length)
        window.record(now, outcome.response_time, count=outcome.finished)
        window.record(now, 0, count=outcome.dropped, failed=True)
        cpu_seconds += outcome.cpu_seconds
        time = datetime.fromtimestamp(now, UTC)
        if setup.usage_interval and now % setup.usage_interval == 0:
            usage, cpu_seconds = Usage(time, setup.usage_interval, cpu_seconds / setup.usage_interval), 0.0

        if now in setup.forget_at:
            state = PodState()
        if now % PERIOD == 0 and now >= setup.window:
            reply = SidecarReply(**window.report(now, outcome.in_flight))
            if setup.kosmos_sidecar:
                reply = SidecarReply(reply.response_time, reply.request_count, reply.throughput)
            container = ContainerFacts(
                _guaranteed(size),
                size,
                _LONG_AGO,
                _guaranteed(setup.millicores),
                is_resizing=bool(resizes),
                is_guaranteed=True,
            )
            (proposal,) = step([(Observation(policy, container, reply.sample(time), usage), state)], time, PERIOD)
            if not resizes:
                wanted, binding = policy.cpu.clamp(proposal.cpu), proposal.binding
                if wanted != size:
                    resizes.append((now + setup.resize_delay, wanted))
        yield Moment(now, outcome.response_time, size, binding)


def _guaranteed(millicores: int) -> Size:
    return Size(Amount(millicores, millicores))
