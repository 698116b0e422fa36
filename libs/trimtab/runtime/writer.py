"""The one way from a service to a change in the cluster.

A write takes three steps, always in this order:

1. It waits for its turn in the budget. That may take long.
2. Its guard, such as a check of the pauses, may stop it. Nothing else is awaited between that and the request.
3. It names the object that it was planned from, so that the API server refuses it if that has changed.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from trimtab.api.kinds import Kind, T
from trimtab.api.meta import Key
from trimtab.api.schema import Json
from trimtab.kube.client import ApiError
from trimtab.runtime.events import Recorder
from trimtab.runtime.service import Service


class Turn(NamedTuple):
    urgency: float = 0
    guard: Callable[[], Awaitable[None]] | None = None  # it raises to stop the write
    is_taken: bool = False  # the caller has spent the budget itself, to plan again after the wait or to shed the write


NEXT, TAKEN = Turn(), Turn(is_taken=True)


def is_stale(error: ApiError) -> bool:
    """Whether the object has changed, gone or been replaced since it was seen."""
    return error.code in (404, 409) or "metadata.uid" in error.message


class ApiWriter:
    def __init__(self, service: Service, writes_per_second: float) -> None:
        self._kube = service.kube
        self.budget = service.budget(writes_per_second)
        self.events = Recorder(service.kube, service.role.account, self.budget, service.problems)

    async def wait_for(self, turn: Turn) -> None:
        if not turn.is_taken:
            await self.budget.spend(turn.urgency)
        if turn.guard:
            await turn.guard()

    async def create(self, kind: Kind[T], namespace: str, body: Json, *, turn: Turn = NEXT) -> T:
        await self.wait_for(turn)
        return await self._kube.create(kind, namespace, body)

    async def apply(
        self, kind: Kind[T], key: Key, body: Json, subresource: str = "", part: str = "", *, turn: Turn = NEXT
    ) -> T:
        """It may create the object, so any precondition is the caller's to put in the body."""
        await self.wait_for(turn)
        return await self._kube.apply(kind, key, body, subresource, part)

    async def patch(
        self, kind: Kind[T], seen: T, body: Json, subresource: str = "", *, fenced: bool = True, turn: Turn = NEXT
    ) -> T:
        await self.wait_for(turn)
        metadata = body.get("metadata", {}) | seen.preconditions(fenced=fenced)
        return await self._kube.patch(kind, seen.key, {**body, "metadata": metadata}, subresource)

    async def delete(self, kind: Kind[T], seen: T, *, turn: Turn = NEXT) -> None:
        await self.wait_for(turn)
        await self._kube.delete(kind, seen)
