"""Pods on the real node, seen from both sides: what the API server says, and what the kernel enforces."""

import json
from dataclasses import dataclass
from typing import Any

from tests.e2e.cluster import PAUSE_IMAGE, Cluster, eventually

Json = dict[str, Any]

# Only one of the two exists. cgroup v1 writes "-1" for no limit; v2 writes "max", and then the period.
READ_CPU_QUOTA = "cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null || cat /sys/fs/cgroup/cpu.max"


def guaranteed(cpu: str, memory: str = "64Mi") -> Json:
    size = {"cpu": cpu, "memory": memory}
    return {"requests": size, "limits": size}


def container(resources: Json, *, name: str = "app", script: str | None = None, **fields: object) -> Json:
    """A container that runs a shell script, or else only waits."""
    command = {"command": ["sh", "-c", script]} if script else {}
    return {"name": name, "image": PAUSE_IMAGE, "resources": resources, **command, **fields}


@dataclass(frozen=True)
class Pod:
    cluster: Cluster
    namespace: str
    name: str

    def start(self, app: Json, **spec: object) -> "Pod":
        """Create the pod, labelled with its name, and wait until it is ready."""
        metadata = {"namespace": self.namespace, "name": self.name, "labels": {"app": self.name}}
        spec = {"containers": [app], "terminationGracePeriodSeconds": 1, **spec}
        self.cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        self._kubectl("wait", "--for=condition=Ready", "--timeout=60s", f"pod/{self.name}")
        return self

    def read(self) -> Json:
        return json.loads(self._kubectl("get", "pod", self.name, "--output=json"))

    def container_status(self, name: str = "app") -> Json:
        status = self.read()["status"]
        statuses = status["containerStatuses"] + status.get("initContainerStatuses", [])
        return next(each for each in statuses if each["name"] == name)

    def resize(self, resources: Json, *, name: str = "app", among: str = "containers") -> None:
        patch = json.dumps({"spec": {among: [{"name": name, "resources": resources}]}})
        self._kubectl("patch", "pod", self.name, "--subresource=resize", "--patch", patch)

    def wait_for_size(self, resources: Json, *, name: str = "app") -> None:
        def is_applied() -> bool:
            return self.container_status(name)["resources"] == resources and not self._resize_conditions()

        eventually(is_applied, f"{self.name} to have {resources}")

    def wait_for_reason(self, reason: str) -> Json:
        """The resize condition that gives this reason, once there is one."""
        return eventually(
            lambda: next((each for each in self._resize_conditions() if each.get("reason") == reason), None),
            f"{self.name} to report {reason}",
        )

    def shell(self, script: str, *, name: str = "app") -> str:
        return self._kubectl("exec", self.name, f"--container={name}", "--", "sh", "-c", script)

    def cpu_quota(self, name: str = "app") -> int | None:
        """The microseconds of CPU that the kernel allows the container in every 100 ms, if it has a limit."""
        quota = self.shell(READ_CPU_QUOTA, name=name).split()[0]
        return int(quota) if quota.isdigit() else None

    def _resize_conditions(self) -> list[Json]:
        return [each for each in self.read()["status"]["conditions"] if each["type"].startswith("PodResize")]

    def _kubectl(self, *arguments: str) -> str:
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments)
