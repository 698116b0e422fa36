"""Where would the pods of these nodes go?"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from trimtab.api.core import Node
from trimtab.api.eviction import eviction_ban
from trimtab.api.meta import Key
from trimtab.api.placement import CORDON
from trimtab.api.pod import MIRROR_ANNOTATION
from trimtab.messages.answers import Drain, Move, Outcome, Relocation
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.evictions import Answer, Evictions
from trimtab.scheduling.inputs.admission import add_claims
from trimtab.scheduling.inputs.workloads import ephemeral_claims
from trimtab.scheduling.inventory import Inventory
from trimtab.scheduling.scheduler import WITHOUT_EVICTING, Scheduler
from trimtab.scheduling.shape import ShapedPod, shaped, unbound
from trimtab.scheduling.state import State


def drain(cluster: Cluster, nodes: Iterable[str], *, seed: int = 0) -> Drain:
    """The pending pods are scheduled first. A moved pod may preempt others, which then need a place too."""
    old = cluster.state.inventory
    names = dict.fromkeys(old.node(name).metadata.name for name in nodes)
    settled = cluster.state.fork()
    cluster.scheduler(settled, seed).run(cluster.pending, lambda _: WITHOUT_EVICTING)
    cordoned = [_cordoned(node) if node.metadata.name in names else node for node in old.nodes]
    state = settled.fork(Inventory(cordoned, old.catalogue))

    residents = [(pod, name) for name in names for pod in state.pods_on(name)]
    leaving = [pod.key for pod, _ in residents if not belongs_to_node(pod)]
    evicted = [pod for pod in map(state.remove, leaving) if not pod.shape.terminating]
    evictions = Evictions(old.catalogue)
    answers = {pod.key: evictions.ask(pod) for pod in evicted}
    originals = {str(pod.key): pod for pod in settled.pods()}

    def move(key: Key, outcome: Outcome) -> Move:
        eviction, notes = answers.get(key) or Answer(notes=("a moved pod preempts it",))
        notes += tuple(_losses(originals[outcome.pod]))
        source = settled.node_of(key) or ""
        return Move(
            outcome.pod, source, outcome.node, outcome.message, outcome.victims, notes, outcome.unsupported, eviction
        )

    def relocate(state: State, pods: Sequence[ShapedPod]) -> tuple[Relocation, list[ShapedPod]]:
        scheduler = cluster.scheduler(state, seed)
        left = _run_with_victims(scheduler, pods, originals)
        moves = [move(key, outcome) for key, outcome in scheduler.outcomes.items()]
        return Relocation([each for each in moves if each.node], [each for each in moves if not each.node]), left

    first, left = relocate(state, [_successor(pod, state) for pod in evicted])
    for pod in (pod for name in names for pod in state.pods_on(name)):
        state.remove(pod.key)
    remaining = [node for node in old.nodes if node.metadata.name not in names]
    second, _ = relocate(state.fork(Inventory(remaining, old.catalogue)), left)
    return Drain(first.moves, first.stranded, second, [str(pod.key) for pod, _ in residents if belongs_to_node(pod)])


def _run_with_victims(
    scheduler: Scheduler, pods: Sequence[ShapedPod], originals: dict[str, ShapedPod]
) -> list[ShapedPod]:
    """Returns the pods that still wait. It ends, since a victim's priority is below its preemptor's."""
    left: list[ShapedPod] = []
    while pods:
        queue = [*left, *pods]
        left = scheduler.run(queue)
        preemptors = {name: pod.key for pod in queue for name in scheduler.outcomes[pod.key].victims}
        victims = [originals[name] for name in preemptors if not originals[name].shape.terminating]
        for victim in victims:
            name = str(victim.key)
            scheduler.outcomes[victim.key] = Outcome(name, message=f"preempted by {preemptors[name]}")
        pods = [_successor(each, scheduler.state) for each in victims if each.shape.owner and not belongs_to_node(each)]
    return left


def _successor(pod: ShapedPod, state: State) -> ShapedPod:
    for claim in ephemeral_claims(pod.pod):
        state.claims.pop(claim.key, None)
        add_claims(state, [claim])
    return shaped(unbound(pod.pod))


def belongs_to_node(pod: ShapedPod) -> bool:
    owner = pod.shape.owner
    return MIRROR_ANNOTATION in pod.pod.metadata.annotations or (owner is not None and owner.kind == "DaemonSet")


def _cordoned(node: Node) -> Node:
    taints = tuple(dict.fromkeys((*node.spec.taints, CORDON)))
    return replace(node, spec=replace(node.spec, unschedulable=True, taints=taints))


def _losses(pod: ShapedPod) -> Iterator[str]:
    if not pod.shape.owner:
        yield "no controller would create it again"
    if scratch := [volume.name for volume in pod.pod.spec.volumes if volume.empty_dir]:
        yield f"its emptyDir data is lost: {', '.join(scratch)}"
    if ban := eviction_ban(pod.pod, datetime.now(UTC)):
        yield f"it is marked {ban}, which stops a node autoscaler but not kubectl drain"
