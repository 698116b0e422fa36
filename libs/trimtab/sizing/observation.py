"""All that a step is told of one container. It names no Kubernetes object, so a model can fill it in too."""

from datetime import datetime
from typing import NamedTuple

from trimtab.api.size import Size
from trimtab.capacity.cohort import Cohort
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.policy import Policy


class ContainerFacts(NamedTuple):
    """What changes only when the pod does."""

    size: Size  # in force
    cpu: int  # the request in force, or the one to start from if it has none
    ready_since: datetime | None
    template: Size = Size()  # as far as it is known
    revision: str = ""  # of that template
    was_resized: bool = False
    is_resizing: bool = False
    resized_at: float = 0  # if that is known better than to the period
    is_preview: bool = False  # its size is only reported
    is_paused: bool = False
    domain: str = ""  # its node or zone, if the loss of one is to be survived
    is_guaranteed: bool = False  # its limit has to equal its request
    is_pinned: bool = False  # an annotation decides its CPU, as in Standby
    is_down: bool = False  # a container of the pod is starting, unready or waiting to be restarted
    ended_at: datetime | None = None  # when it last did
    was_oom_killed: bool = False  # that time
    lost_readiness_at: datetime | None = None
    probe_failed_at: datetime | None = None  # the last time, if that was while it was ready


class Observation(NamedTuple):
    policy: Policy
    container: ContainerFacts
    sample: Sample | None = None
    usage: Usage | None = None
    cohort: Cohort = Cohort()
    crowded: bool = False  # its node leaves it little room to grow
    hurried: bool = False  # the recommender has no time for a resize that can wait
    is_loaded: bool = True  # the workload's stored state has been read
