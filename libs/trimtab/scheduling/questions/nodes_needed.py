"""How many more nodes like this one would the pending pods need?"""

from typing import NamedTuple

from trimtab.api.meta import Key
from trimtab.messages.answers import NodesNeeded, Reason, Unhelped
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.cycle import Wishes
from trimtab.scheduling.new_nodes import daemons_for, grown
from trimtab.scheduling.quotas import binding_quotas
from trimtab.scheduling.scheduler import WITHOUT_EVICTING, Scheduler
from trimtab.scheduling.shape import ShapedPod, shaped

MAX_NODES = 5000

_EXPLAINING = Wishes(explain=True, preempt=False)


class _Trial(NamedTuple):
    scheduler: Scheduler
    left: list[ShapedPod]
    has_spare: bool  # a new node got none of the pods, so more of them would get none either


def nodes_needed(cluster: Cluster, like: str, *, seed: int = 0) -> NodesNeeded:
    """The number of nodes that, added at once, takes all the pods that any number would. Nothing is evicted."""
    model = cluster.state.inventory.node(like)
    settled = cluster.scheduler(cluster.state.fork(), seed)
    waiting = settled.run(cluster.pending, lambda _: WITHOUT_EVICTING)
    daemons = list(daemons_for(cluster, model))

    def attempt(number: int) -> _Trial:
        state, added = grown(settled.state, model, number)
        scheduler = cluster.scheduler(state, seed)
        for name in added:
            for daemon in daemons:
                state.place(shaped(daemon.named(f"{daemon.pattern.metadata.name}-{name}")), name)
        left = scheduler.run(waiting, lambda _: WITHOUT_EVICTING)
        return _Trial(scheduler, left, any(len(state.pods_on(name)) == len(daemons) for name in added))

    trials = {0: _Trial(settled, waiting, has_spare=False)}
    most = 0
    while trials[most].left and not trials[most].has_spare and most < MAX_NODES:
        most = min(max(1, 2 * most), MAX_NODES)
        trials[most] = attempt(most)
    ample = trials[most]

    # Scores can make the count of pods placed dip as nodes are added, so this finds a number that suffices where one
    # fewer does not. A perfect packing might need fewer, but no scheduler would produce it.
    enough = min(number for number, trial in trials.items() if len(trial.left) <= len(ample.left))
    too_few = max((number for number in trials if number < enough), default=-1)
    while enough - too_few > 1:
        middle = (enough + too_few) // 2
        trials[middle] = attempt(middle)
        too_few, enough = (too_few, middle) if len(trials[middle].left) <= len(ample.left) else (middle, enough)

    left = {pod.key for pod in trials[enough].left}
    outcomes = (
        ample.scheduler.outcomes if left == {pod.key for pod in ample.left} else trials[enough].scheduler.outcomes
    )
    placed = (each for each in (settled.outcomes | trials[enough].scheduler.outcomes).values() if each.node)
    return NodesNeeded(
        nodes=enough,
        helped=[str(pod.key) for pod in waiting if pod.key not in left],
        unhelped=[Unhelped(each.pod, each.message, each.unsupported) for key, each in outcomes.items() if key in left],
        limits=_limits(trials[too_few], left) if enough else [],
        daemons=[str(daemon.pattern.key) for daemon in daemons],
        capped=bool(ample.left) and not ample.has_spare,
        quotas=tuple(binding_quotas(cluster)),
        unsupported=tuple(dict.fromkeys(gap for each in placed for gap in each.unsupported)),
    )


def _limits(trial: _Trial, hopeless: set[Key]) -> list[Reason]:
    pod = next(pod for pod in trial.left if pod.key not in hopeless)
    explanation = trial.scheduler.attempt(pod, _EXPLAINING).explanation
    return [reason.abridged() for reason in explanation.reasons] if explanation else []
