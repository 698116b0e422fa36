"""The Event that a kubelet writes when a probe fails. It comes two probes before the pod's status shows anything."""

from trimtab.api.meta import Model, Object, Time


class InvolvedObject(Model, frozen=True):
    name: str = ""
    uid: str = ""


class ProbeFailure(Object, frozen=True):
    """Without its message, which can hold the probe's output."""

    involved_object: InvolvedObject = InvolvedObject()
    last_timestamp: Time | None = None
