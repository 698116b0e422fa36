"""The typed API server client."""

__all__: list[str] = []
