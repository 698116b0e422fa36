"""The JSON that a measuring sidecar serves at /metrics/: KOSMOS's three keys, and two of ours."""

from datetime import datetime

from msgspec import Struct

from trimtab.messages.samples import Figure, Sample

PORT = 8000
PATH = "/metrics/"
KOSMOS_WINDOW = 30.0  # seconds; assumed when an empty window hides its length


def part_at(path: str, report: dict[str, float]) -> dict[str, float] | None:
    """What a sidecar serves at this path: the whole report, one key of it, or nothing."""
    if path == PATH:
        return report
    key = path.removeprefix("/metric/")
    return {key: report[key]} if key in report else None


class SidecarReply(Struct, frozen=True):
    response_time: Figure  # milliseconds
    request_count: Figure
    throughput: Figure
    error_count: Figure | None = None
    in_flight: Figure | None = None

    def sample(self, time: datetime) -> Sample:
        """Raises ValueError if the keys contradict each other."""
        window = self.request_count / self.throughput if self.request_count and self.throughput else KOSMOS_WINDOW
        if bool(self.request_count) != bool(self.throughput) or not 0.01 <= window <= 3600:
            raise ValueError("request_count over throughput is not a window of 10 ms to an hour")
        errors = None if self.error_count is None else min(self.error_count, self.request_count) / window
        return Sample(time, window, self.response_time / 1000, self.throughput, errors, self.in_flight)
