"""Load traces and the workload model. No service imports this package."""

__all__: list[str] = []
