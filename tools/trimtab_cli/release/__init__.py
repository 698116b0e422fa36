"""`trimtab release`."""

__all__: list[str] = []
