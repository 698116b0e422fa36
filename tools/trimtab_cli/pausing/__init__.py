"""`trimtab pause` and `resume`, and what `release` shares with them. They work while every service is down."""

__all__: list[str] = []
