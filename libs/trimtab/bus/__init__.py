"""The typed NATS client: last-value streams and leases."""

__all__: list[str] = []
