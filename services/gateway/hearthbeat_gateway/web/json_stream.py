"""Writes one JSON document while its parts are still being read."""

from collections.abc import AsyncIterator

from pydantic_core import to_json

CHUNK_BYTES = 64 * 1024


class StreamedObject(dict[str, object]):
    """A JSON object whose values may be more of these, or async iterators that become arrays."""


async def chunks(document: StreamedObject) -> AsyncIterator[bytes]:
    waiting = bytearray()
    async for piece in _pieces(document):
        waiting += piece
        if len(waiting) >= CHUNK_BYTES:
            yield bytes(waiting)
            waiting.clear()
    yield bytes(waiting) + b"\n"


async def _pieces(value: object) -> AsyncIterator[bytes]:
    separator = b""
    if isinstance(value, StreamedObject):
        yield b"{"
        for name, member in value.items():
            yield separator + to_json(name) + b":"
            async for piece in _pieces(member):
                yield piece
            separator = b","
        yield b"}"
    elif isinstance(value, AsyncIterator):
        yield b"["
        async for item in value:
            if isinstance(item, StreamedObject):
                yield separator + b"\n"
                async for piece in _pieces(item):
                    yield piece
            else:
                yield separator + b"\n" + to_json(item)
            separator = b","
        yield b"]"
    else:
        yield to_json(value)
