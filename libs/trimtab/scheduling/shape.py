"""A shape is a pod without its identity. Replicas have one shape, and so share all work that is done for it."""

from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from trimtab.api.meta import Key
from trimtab.api.pod import Pod, PodSpec, PodStatus
from trimtab.api.storage import Volume
from trimtab.capacity.accounting import lifelong
from trimtab.scheduling.requests import requests_of, resize_is_infeasible
from trimtab.scheduling.terms import NO_AFFINITY, Tag, namespace_tag, terms_of

ANY_ADDRESS = "0.0.0.0"


class Port(NamedTuple):
    protocol: str
    number: int


class Claim(NamedTuple):
    """A pod's use of a PersistentVolumeClaim."""

    key: Key
    ephemeral_owner: str | None = None  # the UID of the pod, if the claim is made for it


class Shape:
    """What a plugin may know of a pod: `namespace`, `labels`, `annotations`, `spec` and `requests`."""

    def __init__(self, pod: Pod, spec: PodSpec, claims: tuple[Claim, ...]) -> None:
        metadata = pod.metadata
        self.namespace = metadata.namespace
        self.labels = metadata.labels
        self.annotations = {} if pod.spec.node_name else metadata.annotations
        self.spec = spec
        self.requests, self.scored_incoming, self.scored_placed = requests_of(pod)
        self.owner = metadata.controller
        self.terminating = metadata.deletion_timestamp is not None
        self.claims = claims
        self.ports = [
            (Port(port.protocol or "TCP", port.host_port), port.host_ip or ANY_ADDRESS)
            for container in lifelong(pod)
            for port in container.ports
            if port.host_port > 0
        ]
        self.terms = () if spec.affinity == NO_AFFINITY else tuple(terms_of(spec.affinity, self.namespace))
        self.tags: set[Tag] = {namespace_tag(self.namespace), *self.labels.items(), *self.terms}
        if self.ports or claims:
            self.tags.update((port for port, _ in self.ports), (Claim(claim.key) for claim in claims))

    @cached_property
    def kin(self) -> bytes:
        """Equal for shapes that relate to other pods in the same way, whatever their sizes."""
        spec = self.spec
        rules = spec.topology_spread_constraints, spec.affinity, spec.node_selector, spec.tolerations
        return _encode((self.namespace, self.labels, self.owner, rules))


class ShapedPod(NamedTuple):
    key: Key
    pod: Pod
    shape: Shape


_encode = msgspec.json.Encoder().encode
_shapes: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()


def shaped(pod: Pod) -> ShapedPod:
    metadata, spec = pod.metadata, pod.spec
    claims: tuple[Claim, ...] = ()
    if spec.node_name or spec.volumes:
        # Every pod of a real cluster has a token volume with a name of its own.
        spec = replace(spec, node_name="", volumes=tuple(filter(_ties_to_nodes, spec.volumes)))
        claims = claims_of(pod)
    identity = _encode(
        (
            metadata.namespace,
            metadata.labels,
            {} if pod.spec.node_name else metadata.annotations,  # network plugins write addresses there
            metadata.owner_references,
            metadata.deletion_timestamp is None,
            spec,
            claims,
            _sizes_in_force(pod) if pod.spec.node_name else None,
        )
    )
    if (shape := _shapes.get(identity)) is None:
        shape = _shapes[identity] = Shape(pod, spec, claims)
    return ShapedPod(pod.key, pod, shape)


def unbound(pod: Pod) -> Pod:
    """The pod that a controller would make in this one's place."""
    return replace(pod, spec=replace(pod.spec, node_name=""), status=PodStatus())


def claims_of(pod: Pod) -> tuple[Claim, ...]:
    namespace, name = pod.key
    claims = []
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim:
            claims.append(Claim(Key(namespace, volume.persistent_volume_claim.claim_name)))
        elif volume.ephemeral:
            claims.append(Claim(Key(namespace, f"{name}-{volume.name}"), pod.metadata.uid))
    return tuple(claims)


def _ties_to_nodes(volume: Volume) -> bool:
    return volume != Volume(volume.name, empty_dir=volume.empty_dir)


def _sizes_in_force(pod: Pod) -> object:
    statuses = pod.status.container_statuses + pod.status.init_container_statuses
    sizes = [(status.name, status.resources, status.allocated_resources) for status in statuses if status.resources]
    if pod.spec.resources and pod.status.resources:
        sizes.append(("", pod.status.resources, pod.status.allocated_resources))
    return (sizes, resize_is_infeasible(pod)) if sizes else None
