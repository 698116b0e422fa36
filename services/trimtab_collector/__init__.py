"""Measures the managed pods, and publishes what it finds by node."""

__all__: list[str] = []
