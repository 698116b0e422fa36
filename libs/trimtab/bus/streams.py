"""Creates the streams, and brings their settings up to date."""

import re
from contextlib import suppress

from nats.js.api import StorageType, StreamConfig
from nats.js.errors import NotFoundError

from trimtab.bus.connection import Bus
from trimtab.messages.subject import Stream


async def ensure(bus: Bus, stream: Stream, replicas: int) -> None:
    config = StreamConfig(
        name=stream.name,
        description=f"internal, format {stream.internal_format}" if stream.internal_format else "public",
        subjects=stream.patterns,
        max_msgs_per_subject=stream.per_subject,
        max_bytes=stream.max_bytes,
        max_age=stream.max_age,
        no_ack=not stream.acknowledges,
        storage=StorageType.FILE,
        num_replicas=replicas,
    )
    with bus.errors_explained():
        with suppress(NotFoundError):
            found = (await bus.jetstream.stream_info(stream.name)).config
            if _format(found) >= stream.internal_format:
                if (found.num_replicas, found.max_age or 0, found.max_bytes) != (
                    replicas,
                    stream.max_age,
                    stream.max_bytes,
                ):
                    await bus.jetstream.update_stream(config)
                return
            await bus.jetstream.delete_stream(stream.name)
        await bus.jetstream.add_stream(config)


def _format(config: StreamConfig) -> int:
    match = re.search(r"format (\d+)", config.description or "")
    return int(match[1]) if match else 0
