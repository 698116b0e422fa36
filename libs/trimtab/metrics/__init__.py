"""Sources of samples: the pod's sidecar, Prometheus and the Kubernetes metrics APIs."""

__all__: list[str] = []
