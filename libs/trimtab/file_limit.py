"""The limit on a process's open files."""

import resource
from contextlib import suppress


def raise_file_limit() -> int:
    """Many container runtimes start a process at 1,024 open files, and let it ask for far more."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
