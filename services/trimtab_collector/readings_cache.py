"""What the agents of this replica's nodes have last reported."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from trimtab.bus.follower import Delivery
from trimtab.messages.agents import READINGS, ContainerReading, NodeReadings
from trimtab.messages.notices import AgentCoverage
from trimtab.runtime import clock
from trimtab.runtime.telemetry import log

_SILENT_PERIODS = 2
_SLACK_SECONDS = 2  # for a node's clock, and for the reports of an agent that does not know the period yet
_GONE_SECONDS = 600  # after which a silent agent is taken to have been removed
_MOST_NAMED = 20


@dataclass
class _Agent:
    report: NodeReadings
    was_silent: bool = False


class ReadingsCache:
    def __init__(self, period: float, on_stall: Callable[[NodeReadings], None]) -> None:
        self._lasts, self._on_stall = _SILENT_PERIODS * period + _SLACK_SECONDS, on_stall
        self._agents: dict[str, _Agent] = {}
        self.caught_up = False

    def has_agent(self, node: str) -> bool:
        return node in self._agents

    def is_fresh(self, message: NodeReadings) -> bool:
        return _age(message) <= self._lasts

    def on(self, node: str) -> dict[str, ContainerReading]:
        """By container ID. There are none while the agent is absent or silent."""
        if (agent := self._agents.get(node)) is None:
            return {}
        is_silent = not self.is_fresh(agent.report)
        if is_silent and not agent.was_silent:
            log.warning("taking over from an agent that is silent, or whose clock is off", node=node)
        elif agent.was_silent and not is_silent:
            log.info("giving way to an agent", node=node)
        agent.was_silent = is_silent
        return {} if is_silent else {each.id: each for each in agent.report.containers}

    def coverage(self, nodes: Collection[str]) -> AgentCoverage:
        known = [node for node in nodes if node in self._agents]
        silent = sorted(node for node in known if self._agents[node].was_silent)
        return AgentCoverage(len(nodes), len(known) - len(silent), tuple(silent[:_MOST_NAMED]))

    def forget_gone(self) -> None:
        limit = _GONE_SECONDS + self._lasts
        self._agents = {node: agent for node, agent in self._agents.items() if _age(agent.report) <= limit}

    def forget(self, key: str) -> None:
        self._agents.pop(key, None)

    def accept(self, delivery: Delivery) -> None:
        message = READINGS.decode(delivery.payload)
        if READINGS.values(delivery.subject) != message.subject_values:
            raise ValueError("the message does not belong on its subject")
        if any(each.usage and each.usage.time != message.time for each in message.containers):
            raise ValueError("a usage has another time than its message")
        if not message.urgent:
            self._agents.setdefault(message.node, _Agent(message)).report = message
        elif not delivery.sequence and self.is_fresh(message):  # a stored one has been dealt with
            self._on_stall(message)


def _age(message: NodeReadings) -> float:
    return abs((clock.now() - message.time).total_seconds())
