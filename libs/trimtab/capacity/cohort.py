"""What a pod's size owes to the other pods behind its Service."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from trimtab.api.core import Node
from trimtab.api.placement import ZONE
from trimtab.api.pod import Pod
from trimtab.api.sla import Survive

_REVISION_LABELS = ("pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash")
_ROLLOUT_PAUSE = timedelta(minutes=10)  # with no new pod for this long, two revisions are there to stay
_ELBOW_ROOM = 1.25  # times its size; a pod that cannot grow to this is crowded


class Cohort(NamedTuple):
    peers: int = 1  # the pods that take traffic
    changed_at: float = 0  # when their number last changed, if that was seen
    staying: int = 0  # those that an announced scale-in leaves; 0 if there is none
    millicores: int = 0  # the usual size among them
    memory: int = 0
    rolling: bool = False  # there are pods of more than one revision
    counted: bool = False  # trimtab sets their number
    fullest: tuple[tuple[str, int], ...] = ()  # the two nodes or zones with the most peers, if a loss is to be survived


def domain_of(pod: Pod, node: Node | None, survive: Survive | None) -> str:
    """The node or zone whose loss would take this pod along. It is empty if no such loss is to be survived."""
    if survive == "Zone":
        return node.metadata.labels.get(ZONE, "") if node else ""
    return pod.spec.node_name if survive == "Node" else ""


def carriers(cohort: Cohort, domain: str) -> int:
    """How few pods a pod in this domain may have to share the load among, with no time to grow first."""
    others = (peers for name, peers in cohort.fullest if name != domain)
    staying = min(cohort.staying or cohort.peers, cohort.peers)
    return max(staying * (cohort.peers - max(others, default=0)) // cohort.peers, 1)


def revision_of(pod: Pod) -> str:
    """Which version of its owner's template it was made from; empty if the owner does not say."""
    return ",".join(filter(None, map(pod.metadata.labels.get, _REVISION_LABELS)))


def is_rolling(pods: Sequence[Pod], now: datetime) -> bool:
    revisions = set(map(revision_of, pods))
    births = filter(None, (pod.metadata.creation_timestamp for pod in pods))
    return len(revisions) > 1 and any(now - born < _ROLLOUT_PAUSE for born in births)


def is_crowded(millicores: float, room: float, most: float | None) -> bool:
    """Whether its node, rather than its own maximum, keeps a pod from growing."""
    return room < min(_ELBOW_ROOM * millicores, most or math.inf)
