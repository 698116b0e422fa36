"""What a deployment derives from the services' declarations: permissions, contracts and the dashboard."""

__all__: list[str] = []
