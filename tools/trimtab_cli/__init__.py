"""The trimtab command."""

__all__: list[str] = []
