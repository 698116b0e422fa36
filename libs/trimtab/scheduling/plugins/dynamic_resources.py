"""Device claims are not modelled. A pod that has some is reported and left pending, not placed by guess."""

from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Arguments, Plugin, PluginError, Reach
from trimtab.scheduling.shape import Shape

_UNMODELLED = "resource claims (spec.resourceClaims) are not modelled"


class DynamicResourcesArgs(Arguments, frozen=True):
    filter_timeout: str = "10s"


class DynamicResources(Plugin):
    reach = Reach.NODE
    Args = DynamicResourcesArgs

    def prefilter(self, pod: Shape, nodes: Nodes) -> None:
        if pod.spec.resource_claims:
            raise PluginError(f"unsupported: {_UNMODELLED}")

    def unmodelled(self, pod: Shape, nodes: Nodes) -> str | None:
        return _UNMODELLED if pod.spec.resource_claims else None
