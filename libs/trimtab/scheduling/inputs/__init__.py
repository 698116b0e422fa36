"""From files to the objects that an API server would hold."""

__all__: list[str] = []
