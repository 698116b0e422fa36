"""Names each object at fault on itself, with an Event. Most services that find a fault may not write one."""

from trimtab.api.catalogue import WATCHED
from trimtab.api.meta import Object, ObjectMeta
from trimtab.bus.follower import Delivery
from trimtab.messages.notices import NOTICES, Fault
from trimtab.runtime.events import Recorder
from trimtab.runtime.partitions import partition_of
from trimtab.runtime.problems import Problems
from trimtab.runtime.reflector import reflect
from trimtab.runtime.service import Service

REASON = "ObjectFault"
_KINDS = {kind.name: kind for kind in WATCHED}


class FaultEvents:
    """It keeps nothing: a replica repeats its notices while they last, and the recorder says each once."""

    stream = NOTICES.stream

    def __init__(self, service: Service, events: Recorder) -> None:
        self._events = events
        self.caught_up = False
        self._controller = service.controller(
            "fault", self.reconcile, keys=list[Fault], needs=(), partition=lambda fault: partition_of(fault.key)
        )
        service.background(lambda: reflect(service.bus, self, Problems()))  # without notices we are still ready

    def reset(self) -> None:
        """There is nothing to forget."""

    def accept(self, delivery: Delivery) -> None:
        for fault in NOTICES.decode(delivery.payload).faults:
            self._controller.add(fault)

    async def reconcile(self, fault: Fault) -> None:
        if kind := _KINDS.get(fault.kind):
            subject = Object(ObjectMeta(fault.name, fault.namespace, fault.uid))
            await self._events.once(kind, subject, "Warning", REASON, fault.cause)
