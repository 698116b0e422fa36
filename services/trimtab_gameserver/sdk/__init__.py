"""The service's side of the Agones SDK: the sidecar in each pod, and what its calls do to a server."""

__all__: list[str] = []
