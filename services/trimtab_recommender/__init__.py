"""Reads each pod's samples, proposes its size, and reports on the SLA."""

__all__: list[str] = []
