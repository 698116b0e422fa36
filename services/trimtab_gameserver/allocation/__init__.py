"""Hands each idle server to at most one request, and each place on a running one."""

__all__: list[str] = []
