"""The cluster and namespace that a command means, as with kubectl."""

from typing import Annotated

from cyclopts import Parameter

from trimtab.kube.settings import KubeSettings

KubeFlags = Annotated[KubeSettings, Parameter(name="*")]
NamespaceFlag = Annotated[
    str | None,
    Parameter(name=["--namespace", "-n"], help="The namespace. Otherwise that of the kubeconfig's context."),
]
