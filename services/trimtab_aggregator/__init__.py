"""Keeps what is known of each workload, and reports on each SLA."""

__all__: list[str] = []
