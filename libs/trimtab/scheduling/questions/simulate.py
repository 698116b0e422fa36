"""Where do the pending pods go?"""

from collections.abc import Mapping

from trimtab.errors import InputError
from trimtab.messages.answers import Outcome, Result
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.cycle import Wishes
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.scheduler import Progress
from trimtab.scheduling.state import State
from trimtab.scheduling.tally import PodCount, Requested


class Usage(Result, frozen=True):
    """Of one resource on each node, in millicores or whole units."""

    allocatable: list[int]
    before: list[int]
    after: list[int]


class Simulation(Result, frozen=True):
    pods: list[Outcome]  # in the order of their first attempts
    nodes: list[str]
    usage: dict[str, Usage]


def simulate(
    cluster: Cluster,
    *,
    seed: int = 0,
    scores: bool = False,
    follow: Mapping[str, str | None] | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Schedule every pending pod. With `scores`, each outcome has an explanation.

    `follow` maps `namespace/name` to a node or None. Those pods come first, are judged once each in that order, and
    are then put where it says whatever the verdict, so that the state keeps in step with a real scheduler's.
    Claims then stay as that scheduler leaves them, and get no new volumes.
    """
    scheduler = cluster.scheduler(cluster.state.fork(), seed, provisions=not follow)
    queue, followed = cluster.pending, {}
    if follow:
        check_leads(cluster, follow)
        waiting = {str(pod.key): pod for pod in queue}
        for name, node in follow.items():
            pod = waiting.pop(name)
            verdict = scheduler.attempt(pod, Wishes(explain=scores, favourite=node))
            followed[pod.key] = scheduler.outcomes[pod.key]  # it stands, even if the pod is evicted later
            if node is not None:
                if verdict.candidate and verdict.candidate.node == node:
                    scheduler.evict(verdict, pod.key)
                scheduler.place(pod, node)
        queue = list(waiting.values())
    wishes = Wishes(explain=scores)
    scheduler.run(queue, lambda _: wishes, progress)
    outcomes = scheduler.outcomes | followed
    return Simulation(list(outcomes.values()), cluster.state.inventory.names, _usage(cluster.state, scheduler.state))


def check_leads(cluster: Cluster, follow: Mapping[str, str | None]) -> None:
    pending = {str(pod.key) for pod in cluster.pending}
    for name, node in follow.items():
        if name not in pending:
            raise InputError(name, "there is no such pending pod", "" if "/" in name else "write NAMESPACE/NAME")
        if node is not None and node not in cluster.state.inventory.rows:
            raise InputError(name, f"there is no node {node!r}")


def _usage(before: State, after: State) -> dict[str, Usage]:
    def taken(state: State, resource: str) -> list[int]:
        return list(map(int, Nodes(state).total(PodCount() if resource == "pods" else Requested(resource))))

    offered = sorted({resource for node in before.inventory.nodes for resource in node.status.allocatable})
    return {
        resource: Usage(allocatable.tolist(), taken(before, resource), taken(after, resource))
        for resource in offered
        if (allocatable := Nodes(before).allocatable(resource)).any()
    }
