"""What the collector remembers of one node between two periods. No I/O and no clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from trimtab.messages.samples import Usage
from trimtab.messages.signals import Signal
from trimtab_collector.takeover import usage_after


@dataclass
class NodeState:
    """Containers are known here by their runtime's ID, which is new after a restart."""

    signals: list[tuple[str, Signal]] = field(default_factory=list)  # as last published
    _from_agent: dict[str, Usage] = field(default_factory=dict)  # the last, until another source has caught up with it

    def measured(self, signals: list[tuple[str, Signal]], now: datetime, period: float) -> list[Signal]:
        """A period's signals, with no step back in time where the source has changed."""
        self.signals = [(id_, self._continued(id_, signal, now, period)) for id_, signal in signals]
        self._from_agent = {id_: each.usage for id_, each in self.signals if each.usage and each.usage.is_from_agent}
        return [signal for _, signal in self.signals]

    def stalled(self, seconds: Mapping[str, Usage]) -> list[Signal]:
        """The last signals again, with these seconds in them. Nothing if none is of a managed container."""
        if not any(id_ in seconds for id_, _ in self.signals):
            return []
        self.signals = [(id_, replace(each, usage=seconds.get(id_, each.usage))) for id_, each in self.signals]
        return [replace(each, urgent=id_ in seconds) for id_, each in self.signals]

    def _continued(self, id_: str, signal: Signal, now: datetime, period: float) -> Signal:
        last = self._from_agent.get(id_)
        if last is None or (signal.usage and signal.usage.is_from_agent):
            return signal
        usage = usage_after(last, signal.usage, now, period)
        lacked_only_usage = usage is not None and not signal.source
        return replace(signal, usage=usage, problem="" if lacked_only_usage else signal.problem)
