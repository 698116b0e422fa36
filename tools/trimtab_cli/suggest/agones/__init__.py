"""From an Agones Fleet and its FleetAutoscaler to a GameServerSet."""

__all__: list[str] = []
