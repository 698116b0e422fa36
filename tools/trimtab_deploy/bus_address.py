"""The ConfigMap in which an installation says where its bus is. The chart writes one, and so does the sandbox."""

from typing import Literal

from trimtab.api.kinds import Kind
from trimtab.api.meta import Model, Object

LABELS = {"app.kubernetes.io/name": "trimtab", "app.kubernetes.io/component": "bus"}
RELEASE_LABEL = "app.kubernetes.io/instance"


class BusAddress(Model, frozen=True):
    """As the services use it. The Secrets are in the ConfigMap's namespace."""

    url: str
    auth: Literal["password", "credentials", "none"] = "none"
    secret: str = ""
    tls_secret: str = ""
    client_secret: str = ""


class Installation(Object, frozen=True):
    data: BusAddress

    @property
    def release(self) -> str:
        return f"{self.key.namespace}/{self.metadata.labels.get(RELEASE_LABEL, self.key.name)}"


INSTALLATION = Kind("ConfigMap", "v1", "configmaps", Installation)
