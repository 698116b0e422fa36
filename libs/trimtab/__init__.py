"""The library that every trimtab service shares. It imports no service."""

__all__: list[str] = []
