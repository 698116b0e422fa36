"""The sidecar that serves the Agones SDK to a game. It runs in every pod of a fleet, so it imports little."""

__all__: list[str] = []
