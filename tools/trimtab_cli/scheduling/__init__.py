"""The commands that ask the scheduler."""

__all__: list[str] = []
