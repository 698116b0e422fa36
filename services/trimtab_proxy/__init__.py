"""The measuring sidecar: a reverse proxy for applications that have no latency metrics."""

__all__: list[str] = []
