"""How many more replicas fit?

Where `room` cannot count them at once, replicas are placed one by one as the scheduler would place them.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from trimtab.api import kinds
from trimtab.api.decoding import within
from trimtab.api.kinds import POD
from trimtab.api.workloads import DaemonSet
from trimtab.errors import InputError
from trimtab.messages.answers import Fit
from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.cycle import Wishes
from trimtab.scheduling.inputs.admission import add_claims
from trimtab.scheduling.inputs.objects import HELM_HOOK, Found, Objects
from trimtab.scheduling.inputs.other_workloads import ALL_WORKLOADS, Rollout
from trimtab.scheduling.inputs.validation import check_object
from trimtab.scheduling.inputs.workloads import Mould, mould_of
from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.room import ENDLESS, copies_that_fit
from trimtab.scheduling.scheduler import WITHOUT_EVICTING, Scheduler
from trimtab.scheduling.shape import ShapedPod, shaped, unbound
from trimtab.scheduling.state import State

MAX_PLACED = 150_000  # one by one; also Kubernetes' limit for a whole cluster


def fit(cluster: Cluster, workload: str | Path, *, seed: int = 0) -> Fit:
    """For the one pod or workload in a file, after the cluster's own pending pods. Nothing is evicted."""
    return fit_among(cluster, Objects().read([Path(workload)]), str(workload), seed=seed)


def fit_among(cluster: Cluster, objects: Objects, source: str, *, seed: int = 0, up_to: int | None = None) -> Fit:
    """Where replicas must be placed one by one, counting stops at `up_to`."""
    state = cluster.state.fork()
    found, mould = introduce(cluster, state, objects, source)
    with within(found.place):
        answer = _count(cluster, state, mould, seed, up_to)
    beside = (each for each in objects if each is not found and each.kind is not kinds.CLAIM)
    notes = (f"{each.kind.name} {each.item.key} counts only as a part of the cluster's input" for each in beside)
    return replace(answer, unsupported=(*answer.unsupported, *notes, *objects.unread))


def introduce(cluster: Cluster, state: State, objects: Objects, source: str) -> tuple[Found, Mould]:
    """Make the one workload among the objects, and the claims, known to a fork."""
    for found in objects:
        if found.kind is kinds.CLAIM:
            with within(found.place):
                check_object(found.item)
            add_claims(state, [found.item])
    found = _the_workload(objects, source)
    with within(found.place):
        mould = _mould(found, cluster)
    catalogue = state.inventory.catalogue
    if (owner := mould.owner_selector()).keys() - catalogue.owners.keys():
        state.inventory = state.inventory.with_owners({**catalogue.owners, **owner})
    return found, mould


def _the_workload(objects: Objects, source: str) -> Found:
    candidates = [found for found in objects if found.kind is POD or found.kind in ALL_WORKLOADS]
    candidates = [each for each in candidates if HELM_HOOK not in each.item.metadata.annotations] or candidates
    if len(candidates) != 1:
        remedy = "give one pod or workload"
        raise InputError(source, f"it has {len(candidates)} pods and workloads", remedy)
    if isinstance(candidates[0].item, DaemonSet):
        raise InputError(candidates[0].place, "a DaemonSet has no number of replicas", "use simulate")
    return candidates[0]


def _mould(found: Found, cluster: Cluster) -> Mould:
    if found.kind is POD:
        pod = unbound(cluster.admission.admit(found.item))
        return Mould(replace(pod, metadata=replace(pod.metadata, deletion_timestamp=None)))
    if isinstance(found.item, Rollout) and found.item.spec.workload_ref:
        raise InputError("spec.workloadRef", "the template is elsewhere", "give the Deployment that it names")
    mould = mould_of(found, cluster.revisions.get(found.item.key, ()))
    if mould.pattern.spec.node_name:
        raise InputError("spec.template.spec.nodeName", "its pods bypass the scheduler", "use a nodeSelector")
    cluster.admission.admit_template(mould.pattern)
    return mould


def _count(cluster: Cluster, state: State, mould: Mould, seed: int, up_to: int | None) -> Fit:
    scheduler = cluster.scheduler(state, seed)
    scheduler.run(cluster.pending, lambda _: WITHOUT_EVICTING)
    placed = np.zeros(len(state.inventory), np.int64)
    for number, pod in enumerate(islice(replicas(cluster, state, mould), MAX_PLACED)):
        if (node := scheduler.attempt(pod, WITHOUT_EVICTING).node) is None:
            return _answer(cluster, scheduler, pod, placed)
        if up_to is not None and number >= max(up_to, 2):
            gaps = scheduler.outcomes[pod.key].unsupported
            return Fit(number, f"more than {number:,} replicas fit", [], _by_node(state, placed), gaps, capped=True)
        scheduler.place(pod, node)
        placed[state.inventory.rows[node]] += 1
        # The first replica settles where its claims are and which domain its affinity is drawn to.
        if number == 0 and _interchangeable(mould) and not state.nominations:
            filters = scheduler.profile_of(pod.shape).filters
            if (copies := copies_that_fit(pod.shape, state, filters)) is not None:
                if copies.max() == ENDLESS:
                    return Fit(None, "no filter of this profile limits how many of these pods a node takes")
                state.place_copies(pod, copies)
                placed += copies
    return Fit(None, f"more than {MAX_PLACED:,} replicas fit, which is Kubernetes' limit for a cluster")


def replicas(cluster: Cluster, state: State, mould: Mould) -> Iterator[ShapedPod]:
    pending = {pod.key for pod in cluster.pending}
    for pod in mould.pods(()):
        if pod.key not in pending and state.node_of(pod.key) is None:
            add_claims(state, mould.claims_of(pod))
            yield shaped(cluster.admission.admit(pod))


def _interchangeable(mould: Mould) -> bool:
    """A StatefulSet's pods differ in two labels, which matters only if a rule reads those."""
    text = repr((mould.pattern.spec.affinity, mould.pattern.spec.topology_spread_constraints))
    return mould.uniform and "kubernetes.io/pod-name" not in text and "kubernetes.io/pod-index" not in text


def _answer(cluster: Cluster, scheduler: Scheduler, pod: ShapedPod, placed: Ints) -> Fit:
    scheduler.attempt(pod, Wishes(explain=True, preempt=False))
    outcome = scheduler.outcomes[pod.key]
    limits = [reason.abridged() for reason in outcome.explanation.reasons] if outcome.explanation else []
    nodes = _by_node(scheduler.state, placed)
    quotas = [f"ResourceQuota {key} is not applied" for key in cluster.quotas if key.namespace == pod.key.namespace]
    return Fit(int(placed.sum()), outcome.message, limits, nodes, (*outcome.unsupported, *quotas))


def _by_node(state: State, placed: Ints) -> dict[str, int]:
    return {name: count for name, count in zip(state.inventory.names, placed.tolist(), strict=True) if count}
