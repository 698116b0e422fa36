"""Between the collector and a node's agent: what to read, and what was read. Each is repeated every period."""

from typing import Annotated

from msgspec import Meta

from trimtab.api.meta import Model, Time
from trimtab.api.scrape import Scrape
from trimtab.messages.samples import Sample, Usage
from trimtab.messages.subject import Stream, Subject

MOST_CONTAINERS = 1000  # on one node, so that their readings fit in a message

RuntimeId = Annotated[str, Meta(max_length=128, description="The container's ID in its pod's status, with no scheme.")]
_Cause = Annotated[str, Meta(max_length=300)]


class Page(Model, frozen=True):
    """How to make samples of one pod's Prometheus page."""

    scrape: Scrape
    life: Annotated[str, Meta(description="It changes when the pod's counters may have begun again.")] = ""
    target: Annotated[float, Meta(description="Seconds.")] = 0
    percentile: Annotated[float, Meta(description="0 for the mean alone.")] = 0
    probe_paths: tuple[str, ...] = ()
    probe_rate: Annotated[float, Meta(description="The kubelet's HTTP probes in a second.")] = 0


class Endpoint(Model, frozen=True):
    """Where a pod serves its own samples, and all that it takes to read them."""

    source: str
    address: str
    port: int
    page: Page | None = None


class AssignedContainer(Model, frozen=True):
    id: RuntimeId
    name: Annotated[str, Meta(description="NAMESPACE/POD/CONTAINER, for the agent's log.")] = ""
    endpoint: Endpoint | None = None


class Assignment(Model, frozen=True):
    """It replaces the node's previous message."""

    period: Annotated[float, Meta(ge=0.5, le=300)]
    due: Annotated[float, Meta(ge=0, le=300, description="Report when Unix time, modulo the period, reaches this.")]
    containers: Annotated[tuple[AssignedContainer, ...], Meta(max_length=MOST_CONTAINERS)] = ()


class ContainerReading(Model, frozen=True):
    id: RuntimeId
    usage: Usage | None = None
    sample: Sample | None = None
    problem: Annotated[_Cause, Meta(description="Why its cgroup gives no usage.")] = ""


class NodeReadings(Model, frozen=True):
    node: str
    time: Time
    containers: Annotated[tuple[ContainerReading, ...], Meta(max_length=MOST_CONTAINERS)] = ()
    urgent: Annotated[bool, Meta(description="Of the last second, for the containers that began to stall.")] = False

    @property
    def subject_values(self) -> tuple[str, str]:
        """A stall has a name of its own, so that it does not replace the stored report."""
        return self.node, "stall" if self.urgent else "period"


# Every node holds the agents' login. So its storage is bounded, and it cannot aim an acknowledgement at a subject.
_AGENTS = Stream(
    "trimtab-agents",
    ("assignments", "readings"),
    max_age=600,
    internal_format=1,
    max_bytes=16 * 2**20,  # little, since NATS sets it aside; only a collector that gains a node reads what is stored
    acknowledges=False,
)
ASSIGNMENTS = Subject("assignments", ("node",), Assignment, _AGENTS, "The containers that one node's agent is to read.")
READINGS = Subject("readings", ("node", "occasion"), NodeReadings, _AGENTS, "What one node's agent has read.")
