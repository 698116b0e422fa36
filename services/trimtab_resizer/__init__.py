"""Applies grants to running pods, within a write budget."""

__all__: list[str] = []
