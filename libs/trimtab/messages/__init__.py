"""The subjects of the bus, each bound to its message type. No I/O."""

__all__: list[str] = []
