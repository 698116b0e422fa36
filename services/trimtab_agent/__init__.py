"""Reads one node's cgroups each second, for the collector. It holds no lease and never calls the API server."""

__all__: list[str] = []
