"""Kubernetes Events that mark changes and are never repeated."""

from contextlib import suppress
from typing import Literal

from trimtab.api.kinds import EVENT, Kind, T
from trimtab.api.names import NAME_LIMIT, digest, shorten
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube
from trimtab.runtime import clock
from trimtab.runtime.budget import WriteBudget
from trimtab.runtime.problems import Problems


class Recorder:
    def __init__(self, kube: Kube, component: str, budget: WriteBudget, problems: Problems) -> None:
        self._kube, self._component, self._budget, self._problems = kube, component, budget, problems

    async def once(
        self,
        kind: Kind[T],
        subject: T,
        type_: Literal["Normal", "Warning"],
        reason: str,
        message: str,
        occasion: str = "",
    ) -> None:
        """The name derives from the content, so that another replica or a restart cannot say it again.

        `occasion` tells apart two times that the same thing happens.
        """
        fingerprint = digest(subject.metadata.uid, reason, message + occasion)
        if not self._problems.is_new(fingerprint):
            return
        namespace, name = subject.key
        about = {"apiVersion": kind.api_version, "kind": kind.name, "namespace": namespace, "name": name}
        now = clock.now().replace(microsecond=0)
        event = {
            "metadata": {"name": shorten(f"{name}.{fingerprint}", NAME_LIMIT)},
            "involvedObject": about | {"uid": subject.metadata.uid},
            "type": type_,
            "reason": reason,
            "message": message[:1024],
            "source": {"component": self._component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        await self._budget.spend(urgency=-1)
        with suppress(UnavailableError):  # an event is not worth failing a reconcile for
            await self._kube.create(EVENT, namespace or "default", event)
