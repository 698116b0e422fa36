"""Virtual nodes. They stand in for the kubelet, and for the applications with the workload model."""

__all__: list[str] = []
