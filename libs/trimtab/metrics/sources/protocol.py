"""What a source of samples is given, and what it answers."""

from typing import NamedTuple, Protocol

from trimtab.api.pod import Pod
from trimtab.kube.client import Kube
from trimtab.messages.samples import Sample
from trimtab.metrics.shared_calls import SharedCalls


class Clients(NamedTuple):
    kube: Kube
    calls: SharedCalls  # for a source that answers for many pods at once


class SampleSource(Protocol):
    async def sample(self, pod: Pod, port: int) -> Sample:
        """The pod's newest sample. Raises SourceError. It is called for every pod in every period."""

    def forget_idle(self) -> None:
        """Called once a period, to drop what it keeps for pods that are no longer asked about."""
