"""What the resizer last said was refused on each node."""

from trimtab.api.pod import ContainerId
from trimtab.bus.follower import Delivery
from trimtab.messages.refusals import REFUSALS, VOID_AFTER_SECONDS, NodeRefusals, Refusal
from trimtab.runtime import clock


class RefusalsCache:
    def __init__(self) -> None:
        self._latest: dict[str, NodeRefusals] = {}
        self.caught_up = False

    def on(self, node: str) -> dict[ContainerId, list[Refusal]]:
        """Nothing, if the resizer has not repeated them."""
        message, found = self._latest.get(node), dict[ContainerId, list[Refusal]]()
        if message and abs((clock.now() - message.time).total_seconds()) <= VOID_AFTER_SECONDS:
            for refusal in message.refusals:
                found.setdefault((refusal.uid, refusal.container), []).append(refusal)
        return found

    def forget(self, key: str) -> None:
        self._latest.pop(key, None)

    def accept(self, delivery: Delivery) -> None:
        message = REFUSALS.decode(delivery.payload)
        if REFUSALS.values(delivery.subject) != (message.node,):
            raise ValueError("the message is about another node than its subject")
        self._latest[message.node] = message
