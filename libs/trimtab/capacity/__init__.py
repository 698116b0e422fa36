"""Decision code that services and simulations share. No I/O, no clock."""

__all__: list[str] = []
