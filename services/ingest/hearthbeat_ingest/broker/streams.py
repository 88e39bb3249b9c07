"""The streams that ingest listens to."""

from dataclasses import dataclass

from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_ingest.broker.config import SESSION_SUBJECTS
from hearthbeat_model.topics import SHARDS, Channel
from hearthbeat_streams.platform_bus import PlatformBus

_PARTITION = "DEVICES_"


@dataclass(frozen=True)
class Stream:
    name: str
    tick_subject: str
    # Empty for a stream that another service reads too, and that is not ingest's to declare.
    subjects: tuple[str, ...] = ()


SESSIONS = Stream("SESSIONS", "sessions.tick", (*SESSION_SUBJECTS, "sessions.tick"))


def sender_of(subject: str) -> str | None:
    """Name the device that a message of these streams came from."""
    match subject.split("."):
        case ["devices", _, device_id, *_] | [Channel.THINGS | Channel.RUNS, device_id]:
            return device_id
    return None


def layout(partitions: int) -> list[Stream]:
    """List the streams that ingest reads.

    Each partition has its own, because a consumer with a filter costs the broker a hundred times as
    much.
    """
    devices = [
        Stream(
            f"{_PARTITION}{index + 1}_OF_{partitions}",
            f"devices.{SHARDS[index]}.tick",
            tuple(f"devices.{shard}.>" for shard in SHARDS[index::partitions]),
        )
        for index in range(partitions)
    ]
    return [*devices, SESSIONS, *(Stream(channel.name, f"{channel}.tick") for channel in Channel)]


async def declare(bus: PlatformBus, streams: list[Stream]) -> None:
    """Make ingest's own streams, in place of those for any other number of partitions."""
    wanted = {stream.name for stream in streams}
    with outages_as_problems():
        for info in await bus.jetstream.streams_info():
            name = info.config.name or ""
            if name.startswith(_PARTITION) and name not in wanted:
                await bus.jetstream.delete_stream(name)
    for stream in streams:
        if stream.subjects:
            await ensure(bus, stream)


async def ensure(bus: PlatformBus, stream: Stream) -> None:
    if stream.subjects:
        await bus.ensure_stream(stream.name, *stream.subjects)
    else:
        await bus.ensure_shared_streams()
