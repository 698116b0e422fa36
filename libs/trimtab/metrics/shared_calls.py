"""One call to a source for all the pods that ask in a period."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from trimtab.api.pod import Pod
from trimtab.metrics.source import Answer, M, MalformedError, SourceError

_CLOCK_SKEW = 30.0
_SLOWEST_SOURCE = 20.0
_PATIENCE = 0.4  # of a period

A = TypeVar("A")
Ask = Callable[[], Coroutine[Any, Any, A]]


@dataclass
class SharedCall(Generic[A]):
    """While it is late, its previous answer stands."""

    task: asyncio.Task[A | SourceError]
    started: float
    patience: float
    previous: A | SourceError

    async def answer(self) -> A:
        if not self.task.done():
            await asyncio.wait([self.task], timeout=max(self.started + self.patience - time.monotonic(), 0))
        answer = self.task.result() if self.task.done() else self.previous
        if isinstance(answer, SourceError):
            raise SourceError(str(answer))
        return answer


class SharedCalls:
    def __init__(self, period: float) -> None:
        self._period, self.patience = period, _PATIENCE * period
        self._calls: dict[Hashable, SharedCall[Any]] = {}

    def once(self, key: Hashable, ask: Ask[A]) -> SharedCall[A]:
        """This period's call under the key. It is started if there is none yet."""
        now, call = time.monotonic(), self._calls.get(key)
        if call is None or (call.task.done() and now - call.started > 0.9 * self._period):
            previous = call.task.result() if call else SourceError("the source has not answered yet")
            self._calls[key] = call = SharedCall(asyncio.create_task(_outcome(ask)), now, self.patience, previous)
        return call

    def previous(self, key: Hashable) -> object:
        return self._calls[key].previous

    def forget_idle(self) -> None:
        cutoff = time.monotonic() - _SLOWEST_SOURCE - 3 * self._period
        self._calls = {key: call for key, call in self._calls.items() if call.started > cutoff}


def fresh(answer: Answer[M], pod: Pod, max_age: float) -> M:
    """The pod's part of an answer. Raises SourceError if there is none, or it is too old to act on."""
    name, born = pod.key.name, pod.metadata.creation_timestamp
    if name in answer.malformed:
        raise MalformedError(answer.problems[name])
    if (found := answer.found.get(name)) is None or (born and found.time < born):
        raise SourceError(answer.problems.get(name, "the source has nothing on the pod"))
    age = (datetime.now(UTC) - found.time).total_seconds()
    if not -_CLOCK_SKEW <= age <= max_age:
        raise SourceError(f"its newest figures are {f'over {max_age:.0f} s old' if age > 0 else 'from the future'}")
    return found


async def _outcome(ask: Ask[A]) -> A | SourceError:
    try:
        async with asyncio.timeout(_SLOWEST_SOURCE):
            return await ask()
    except TimeoutError:
        return SourceError(f"the source did not answer within {_SLOWEST_SOURCE:.0f} s")
    except Exception as error:  # whatever one source does, the pods of the others go on
        return SourceError(str(error) or repr(error))
