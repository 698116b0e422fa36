"""Whether a pod's node can carry a match to its end."""

from enum import IntEnum

from trimtab.api.core import Node
from trimtab.api.meta import find_condition
from trimtab.api.placement import Taint
from trimtab.api.pod import Pod

# Taints that say the machine is down or about to stop. A toleration does not keep it running.
_STOPPING = {
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
}
_EMPTYING = {"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}
_UNNEEDED = "DeletionCandidateOfClusterAutoscaler"
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")  # under which the kubelet evicts, whatever the budget


class Fitness(IntEnum):
    """Lower is better."""

    SOUND = 0
    UNWANTED = 1  # it may soon be emptied
    EMPTYING = 2  # a match would hold up its drain, so it is the last resort
    UNFIT = 3


def fitness(node: Node | None, pod: Pod) -> Fitness:
    if node is None or node.metadata.deletion_timestamp or not _is(node, "Ready") or _is(node, "NetworkUnavailable"):
        return Fitness.UNFIT
    is_emptying = node.spec.unschedulable or any(_is(node, pressure) for pressure in _PRESSURES)
    by_taints = (_under(taint, pod) for taint in node.spec.taints)
    return max([Fitness.EMPTYING if is_emptying else Fitness.SOUND, *by_taints])


def _is(node: Node, type_: str) -> bool:
    condition = find_condition(node.status.conditions, type_)
    return condition is not None and condition.status == "True"


def _under(taint: Taint, pod: Pod) -> Fitness:
    """A taint that the pod does not tolerate came after it was placed: someone wants such pods elsewhere."""
    # As for the taint controller, the first toleration that matches decides.
    toleration = next((each for each in pod.spec.tolerations if each.tolerates(taint)), None)
    for_good = toleration is not None and toleration.toleration_seconds is None
    if taint.key in _STOPPING or (taint.effect == "NoExecute" and not for_good):
        return Fitness.UNFIT
    if taint.key in _EMPTYING or (taint.effect == "NoSchedule" and toleration is None):
        return Fitness.EMPTYING
    return Fitness.UNWANTED if taint.key == _UNNEEDED else Fitness.SOUND
