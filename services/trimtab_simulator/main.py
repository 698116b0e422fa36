"""The simulator service."""

import os
import sys
from dataclasses import replace
from functools import partial

from trimtab.messages.questions import CALLS
from trimtab.runtime.service import Service
from trimtab.scheduling.config import WITHOUT_A_FILE
from trimtab.scheduling.profile import profiles_of
from trimtab_simulator.assembly import Assembly
from trimtab_simulator.lanes import Lanes
from trimtab_simulator.mirror import Mirror
from trimtab_simulator.role import ROLE
from trimtab_simulator.settings import Settings
from trimtab_simulator.upstream import resolved


async def main(*, settings: Settings = Settings()) -> None:
    """Answer what-if questions, and serve a cluster to experiment on. It needs neither a cluster nor a bus."""
    settings, selector = resolved(settings, os.environ)
    assembly = Assembly(settings, selector)
    # Without a mirror it has another name, so that its health is not taken for a mirror's.
    service = Service(ROLE, settings) if settings.nats_url else Service(replace(ROLE, name="workbench"), settings, ())
    lanes = Lanes()
    sys.setswitchinterval(0.001)  # a question's thread hands the interpreter back to the event loop this soon

    if settings.nats_url:
        profiles = assembly.initial.profiles if settings.scheduler_config else profiles_of(WITHOUT_A_FILE)
        mirror = Mirror(service.cache, profiles, lanes)
        for call in CALLS:
            service.requests.answer(call, partial(mirror.answer, call))
    if settings.api_listen != "off":
        service.holding(partial(assembly.serving, lanes, service.problems))
    await service.run()
