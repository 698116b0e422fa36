"""The only list-and-watch of the cluster. Publishes every change on the bus."""

__all__: list[str] = []
