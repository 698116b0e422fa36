"""The manifests of one arm of one scene. No I/O, but for reading the examples in the docs."""

from dataclasses import dataclass

import yaml

from tests.docs import example
from tests.e2e.chart import proxy
from tests.lab.scenes import CPU_TARGET, SCRAPE_TARGET, Arm, Scene
from tests.lab.software import IMAGE, PORT
from trimtab.api.kinds import SLA
from trimtab.api.schema import Json
from trimtab.metrics.sidecar_format import PORT as SIDECAR_PORT
from trimtab_sandbox.manifests import manifest
from trimtab_sandbox.workload import CONTAINER, guaranteed

NAMESPACE = "lab"
# Keeps a container serving until kube-proxy has stopped sending to it.
_PRE_STOP = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}


@dataclass(frozen=True)
class Workload:
    scene: Scene
    arm: Arm
    node_port: int

    @property
    def name(self) -> str:
        return f"{self.scene.name}-{self.arm}"

    @property
    def has_sidecar(self) -> bool:
        return self.arm is Arm.README or (self.arm is Arm.SUGGEST and self.scene.suggest_sees_latency)

    def deployment(self, sidecar_image: str) -> Json:
        software = self.scene.software
        application = {
            "name": CONTAINER,
            "image": IMAGE,
            "command": software.command,
            "resources": self.scene.resources,
            "livenessProbe": software.probe,
            "readinessProbe": software.probe,
            **software.container_fields,
        }
        sidecar = proxy() | {"image": sidecar_image}
        if self.scene.resources.get("limits") == self.scene.resources.get("requests"):  # the pod stays Guaranteed
            sidecar["resources"] = guaranteed("250m", "128Mi")
        sidecars = [sidecar] if self.has_sidecar else []
        containers = [container | _PRE_STOP for container in (application, *sidecars)]
        template = {"metadata": {"labels": self._labels}, "spec": {"containers": containers}}
        spec = {"replicas": self.scene.replicas, "selector": {"matchLabels": self._labels}, "template": template}
        return manifest("apps/v1", "Deployment", self.name, NAMESPACE, spec=spec)

    def service(self) -> Json:
        port = {"port": SIDECAR_PORT if self.has_sidecar else PORT, "nodePort": self.node_port}
        spec = {"type": "NodePort", "selector": self._labels, "ports": [port]}
        return manifest("v1", "Service", self.name, NAMESPACE, metadata={"labels": self._labels}, spec=spec)

    def sla(self) -> Json | None:
        """The SLA that it has from the start, if any."""
        match self.arm:
            case Arm.README:
                spec = yaml.safe_load(example("README.md", "yaml"))["spec"]
            case Arm.CPU:
                spec = CPU_TARGET
            case Arm.SCRAPE:
                spec = SCRAPE_TARGET
            case Arm.NET:
                spec = self.scene.net_sla
            case Arm.TWIN | Arm.SUGGEST:
                return None
        service = {"container": CONTAINER, "selector": {"matchLabels": self._labels}}
        return manifest(SLA.api_version, SLA.name, self.name, NAMESPACE, spec=spec | {"service": service})

    @property
    def _labels(self) -> dict[str, str]:
        return {"app": self.name}
