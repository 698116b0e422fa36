"""One module for each question. Each works on a fork, and names what limits its answer."""

__all__: list[str] = []
