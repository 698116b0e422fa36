"""What every service shares: settings, cache, queue, leases, health and telemetry."""

__all__: list[str] = []
