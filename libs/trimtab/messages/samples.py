"""What was measured on one pod. Each measurement keeps its own time, never the time of the query."""

from typing import Annotated

from msgspec import Meta

from trimtab.api.meta import Model, Time

# The upper bound also refuses infinity and NaN.
Figure = Annotated[float, Meta(ge=0, le=1e15)]


class Sample(Model, frozen=True):
    """Requests that finished in the `window` seconds before `time`. Rates are per second, and times in seconds."""

    time: Time
    window: Figure
    response_time: Annotated[Figure, Meta(description="The mean; 0 if no request finished.")]
    throughput: Annotated[Figure, Meta(description="Failed requests included.")]
    error_rate: Figure | None = None
    in_flight: Figure | None = None
    percentile_time: Annotated[Figure, Meta(description="The response time at the SLA's percentile.")] | None = None
    bucket_ratio: (
        Annotated[Figure, Meta(description="Upper over lower edge of the histogram bucket that holds the target.")]
        | None
    ) = None


class Usage(Model, frozen=True):
    """What the container used in the `window` seconds before `time`.

    Only a node agent gives the figures from `peak_cores` on, and only those that its kernel has.
    """

    time: Time
    window: Figure
    cores: Figure
    memory: Annotated[int, Meta(ge=0, description="Working set in bytes.")] | None = None
    throttled: Annotated[Figure, Meta(description="The share of CFS periods that were throttled.")] | None = None
    peak_cores: Annotated[Figure, Meta(description="In the busiest second.")] | None = None
    quota: Annotated[Figure, Meta(description="The CPU limit that the kernel enforced, in cores.")] | None = None
    throttled_time: (
        Annotated[Figure, Meta(description="Seconds a second behind its own or its pod's quota, summed over CPUs.")]
        | None
    ) = None
    cpu_pressure: (
        Annotated[Figure, Meta(description="The share of time in which a task waited, for a quota or for a CPU.")]
        | None
    ) = None
    node_busy: Annotated[Figure, Meta(description="The share of the node's CPU time that was not idle.")] | None = None
    memory_needed: (
        Annotated[int, Meta(ge=0, description="The most bytes held, without caches that the kernel can drop.")] | None
    ) = None
    memory_pressure: (
        Annotated[Figure, Meta(description="The share of time in which a task waited for memory.")] | None
    ) = None
    oom_kills: Annotated[int, Meta(ge=0, description="Processes killed since the container started.")] | None = None

    @property
    def is_from_agent(self) -> bool:
        return self.peak_cores is not None
