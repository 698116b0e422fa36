"""custom.metrics.k8s.io, as KOSMOS's exposer serves it. It is asked once for each namespace."""

from functools import partial

from trimtab.api.pod import Pod
from trimtab.messages.samples import Sample
from trimtab.metrics.kubernetes import custom_samples
from trimtab.metrics.shared_calls import fresh
from trimtab.metrics.sources.protocol import Clients

_MAX_AGE = 90.0  # seconds


class CustomMetricsSource:
    def __init__(self, clients: Clients) -> None:
        self._kube, self._calls = clients

    async def sample(self, pod: Pod, port: int) -> Sample:
        namespace = pod.key.namespace
        call = self._calls.once((self, namespace), partial(custom_samples, self._kube, namespace))
        return fresh(await call.answer(), pod, _MAX_AGE)

    def forget_idle(self) -> None:
        """It keeps nothing of its own."""
