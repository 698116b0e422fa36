"""Kubernetes and custom resource types, quantities and selectors. No I/O."""

__all__: list[str] = []
