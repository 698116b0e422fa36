"""Which SLA governs which container, and what it asks for."""

__all__: list[str] = []
