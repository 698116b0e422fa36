"""Finds an installation's bus from a kubeconfig alone, for the commands that only read it."""

__all__: list[str] = []
