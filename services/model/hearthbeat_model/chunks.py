"""Cutting an installed set into chunks, and the checksum that proves it arrived whole."""

import zlib

from pydantic import Field

from hearthbeat_model.document import Message


class Limits(Message):
    """How large an installed set a hub has room for. The defaults apply if it does not say."""

    set_bytes: int = Field(64 * 1024, ge=256)
    # A chunk ends up to three bytes early rather than split a character, so a full set needs 65.
    chunks: int = Field(65, ge=1)
    chunk_bytes: int = Field(1024, ge=16)


LARGEST = Limits(set_bytes=2**20, chunk_bytes=16 * 1024)


def checksum(data: bytes) -> int:
    return zlib.crc32(data)


def split(data: bytes, size: int) -> list[str]:
    """Cut UTF-8 into pieces of at most `size` bytes (4 or more), never inside a character."""
    chunks = []
    start = 0
    while start < len(data):
        chunk = data[start : start + size].decode(errors="ignore")
        chunks.append(chunk)
        start += len(chunk.encode())
    return chunks
