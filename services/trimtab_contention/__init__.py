"""Fits each node's proposals into the room that the node has."""

__all__: list[str] = []
