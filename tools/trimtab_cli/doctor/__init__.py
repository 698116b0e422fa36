"""`trimtab doctor`."""

__all__: list[str] = []
