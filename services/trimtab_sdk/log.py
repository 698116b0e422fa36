"""JSON lines like the other services', without the memory that their logging and tracing libraries take."""

import sys
from datetime import UTC, datetime

import msgspec


def log(level: str, event: str, **fields: object) -> None:
    line = {"event": event, **fields, "time": datetime.now(UTC), "level": level, "service": "sdk"}
    print(msgspec.json.encode(line).decode(), file=sys.stderr, flush=True)
