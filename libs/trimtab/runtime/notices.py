"""Publishes a replica's notices. Control does not rest on them, so a failure is only tried again."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from trimtab.bus.connection import Bus, TooLargeError
from trimtab.errors import UnavailableError
from trimtab.messages.notices import NOTICES, REPEAT_SECONDS, AgentCoverage, Notices, PauseNotice
from trimtab.runtime.faults import Faults
from trimtab.runtime.pauses import Pauses

_MOST_FAULTS, _MOST_PAUSES = 200, 500  # so that they fit in a message
_LOOK_SECONDS = 0.5


async def publish_notices(
    bus: Bus, service: str, replica: str, faults: Faults, pauses: Pauses, agents: Callable[[], AgentCoverage | None]
) -> None:
    said, said_at = Notices(), time.monotonic()
    while True:
        found, in_force = faults.current(), map(PauseNotice.of, pauses.in_force()[:_MOST_PAUSES])
        notices = Notices(tuple(found[:_MOST_FAULTS]), len(found[_MOST_FAULTS:]), tuple(in_force), agents())
        if notices != said or (notices != Notices() and time.monotonic() - said_at > REPEAT_SECONDS):
            with suppress(UnavailableError, TooLargeError):
                await bus.publish(NOTICES, (service, replica), notices)
                said, said_at = notices, time.monotonic()
        await asyncio.sleep(_LOOK_SECONDS)
