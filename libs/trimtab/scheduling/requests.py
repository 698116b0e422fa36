"""What a pod requests, in the three ways that kube-scheduler counts it."""

from functools import lru_cache
from typing import NamedTuple

from trimtab.api.meta import find_condition
from trimtab.api.pod import ContainerStatus, Pod, PodStatus, pod_total
from trimtab.api.quantity import Quantity, parse
from trimtab.capacity.accounting import lifelong

# A hundred times this still fits in 64 bits, as the scores need. No node may offer more.
MAX_AMOUNT = 2**56

STANDARD = ("cpu", "memory", "ephemeral-storage")

# In thousandths: what a container without a request is scored as.
_NON_ZERO = {"cpu": 100, "memory": 200 * 2**20 * 1000}

_Thousandths = dict[str, int]


class Requests(NamedTuple):
    """In millicores and whole units."""

    plain: dict[str, int]  # zeros are left out
    incoming: dict[str, int]  # CPU and memory in the Fit score, while the pod is being scheduled
    placed: dict[str, int]  # the same, once it is on a node


@lru_cache(maxsize=16384)
def thousandths(quantity: Quantity) -> int:
    """The API server keeps no finer part, so sums of these are exact."""
    value = parse(quantity)
    return -(-value.numerator * 1000 // value.denominator)


def is_scalar(resource: str) -> bool:
    """Extended resources and huge pages, as against the kinds that every node has."""
    return "/" in resource or resource.startswith(("hugepages-", "attachable-volumes-"))


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def requests_of(pod: Pod) -> Requests:
    held = _held_by_containers(pod)
    overhead = _exact(pod.spec.overhead)
    whole = _exact(pod.spec.resources.requests) if pod.spec.resources else {}
    if whole and pod.spec.node_name:
        whole = {name: _largest(pod, whole, pod.status).get(name, 0) for name in whole}
    named = {resource: None for amounts in (*held.values(), whole, overhead) for resource in amounts}

    def total(resource: str, default: int = 0) -> int:
        return pod_total(pod, lambda container: held[container.name].get(resource, default))

    def rounded(resource: str, amount: int) -> int:
        amount += overhead.get(resource, 0)
        return min(amount if resource == "cpu" else -(-amount // 1000), MAX_AMOUNT + 1)

    plain = {name: rounded(name, whole[name] if name in whole else total(name)) for name in named}
    if not whole and all(_NON_ZERO.keys() <= amounts.keys() for amounts in held.values()):
        incoming = {name: plain[name] for name in _NON_ZERO}
    else:
        incoming = {name: rounded(name, total(name, default)) for name, default in _NON_ZERO.items()}
    placed = {name: plain.get(name, amount) for name, amount in incoming.items()} if whole else incoming
    return Requests({name: amount for name, amount in plain.items() if amount}, incoming, placed)


def _exact(resources: dict[str, Quantity]) -> _Thousandths:
    return {name: thousandths(quantity) for name, quantity in resources.items()}


def _held_by_containers(pod: Pod) -> dict[str, _Thousandths]:
    held = {container.name: _exact(container.resources.requests) for container in pod.all_containers}
    if not pod.spec.node_name:
        return held
    for container in lifelong(pod):
        held[container.name] = _largest(pod, held[container.name], pod.container_status(container.name))
    return held


def _largest(pod: Pod, asked: _Thousandths, status: ContainerStatus | PodStatus | None) -> _Thousandths:
    """During a resize the largest of the old and the new requests is held, unless the new can never be met."""
    if status is None or status.resources is None:
        return asked
    largest = {} if resize_is_infeasible(pod) else dict(asked)
    for name, amount in (*status.resources.requests.items(), *status.allocated_resources.items()):
        largest[name] = max(thousandths(amount), largest.get(name, 0))
    return largest


def resize_is_infeasible(pod: Pod) -> bool:
    pending = find_condition(pod.status.conditions, "PodResizePending")
    return pending is not None and pending.reason == "Infeasible"
