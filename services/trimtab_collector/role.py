"""What the collector reads and writes."""

from trimtab.api.kinds import CUSTOM_METRICS, POD_METRICS
from trimtab.matching import pod_matcher
from trimtab.messages.agents import ASSIGNMENTS, READINGS
from trimtab.messages.signals import SIGNALS
from trimtab.runtime.role import Permission, Role

ROLE = Role(
    "collector",
    caches=pod_matcher.KINDS,
    shares=(READINGS,),
    publishes=(SIGNALS, ASSIGNMENTS),
    permissions=(Permission(POD_METRICS, ("list",)), Permission(CUSTOM_METRICS, ("get",))),
)
