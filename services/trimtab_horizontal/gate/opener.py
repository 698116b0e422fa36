"""Opens the gate of each new pod. A gate with no condition keeps a pod unready, whether or not a profile names it."""

from trimtab.api.kinds import POD
from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.kube.client import ignoring
from trimtab.runtime import clock
from trimtab.runtime.service import Service
from trimtab.runtime.writer import Turn
from trimtab_horizontal.pod_state import gate_of, gate_patch, has_gate
from trimtab_horizontal.writer import Writer


class Opener:
    def __init__(self, service: Service, writer: Writer) -> None:
        self._pods, self._writer, self._scopes = service.cache[POD], writer, set(service.settings.scopes)
        self._controller = service.controller("gate", self.reconcile, keys=self._waiting, needs=(POD,), kind=POD)
        self._pods.on_change(self._on_pod)

    async def reconcile(self, key: Key) -> None:
        if (pod := self._pods.get(key)) and self._waits(pod):
            with ignoring(404):
                await self._writer.patch(POD, pod, gate_patch(True, clock.now()), "status", turn=Turn(urgency=1))

    def _waits(self, pod: Pod) -> bool:
        lives = bool(pod.spec.node_name) and not pod.finished and pod.metadata.deletion_timestamp is None
        return has_gate(pod) and gate_of(pod) is None and lives and bool({"", pod.key.namespace} & self._scopes)

    def _waiting(self) -> list[Key]:
        return [pod.key for pod in self._pods if self._waits(pod)]

    def _on_pod(self, pod: Pod) -> None:
        if self._waits(pod):
            self._controller.add(pod.key)
