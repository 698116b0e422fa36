"""From what is measured of a container to the size that it should have. No I/O and no clock."""

__all__: list[str] = []
