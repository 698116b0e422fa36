"""The definitions of KOSMOS's two kinds."""

from trimtab.api.crd import Definition, column
from trimtab.api.kinds import POD_SCALE, SLA

DEFINITIONS = (
    Definition(
        SLA,
        short_names=("sla",),
        additions=("mode", "controlledValues", "memoryPolicy", "minReplicas", "maxReplicas"),
        status_subresource=True,
        columns=(
            column("Target", ".status.target"),
            column("Observed", ".status.observed"),
            column("Met", '.status.conditions[?(@.type=="TargetMet")].status'),
            column("Pods", ".status.pods", "integer"),
            column("Desired", ".status.desiredReplicas", "integer"),
            column("CPU", ".status.cpu"),
            column("Recommended", ".status.recommendedCpu"),
            column("Binding", ".status.binding"),
            column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
            column("State", '.status.conditions[?(@.type=="Ready")].reason'),
            column("Shortfall", ".status.shortfall", wide=True),
            column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
        ),
    ),
    Definition(
        POD_SCALE,
        columns=(
            column("SLA", ".spec.serviceLevelAgreement"),
            column("Desired", ".spec.desired.cpu"),
            column("Capped", ".status.capped.cpu"),
            column("Actual", ".status.actual.cpu"),
        ),
    ),
)
