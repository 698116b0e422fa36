"""A local cluster: a real control plane and NATS, with virtual nodes under modelled load."""

__all__: list[str] = []
