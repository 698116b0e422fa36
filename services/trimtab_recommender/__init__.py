"""Proposes each pod's size from its signals, and from what is known of its workload."""

__all__: list[str] = []
