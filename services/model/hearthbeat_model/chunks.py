"""Cutting an installed set into chunks, and the checksum that proves it arrived whole."""

import zlib

MAX_SET_BYTES = 64 * 1024
MAX_CHUNK_BYTES = 1024
# A chunk ends up to three bytes early rather than split a character, so a full set needs 65.
MAX_CHUNKS = 65


def checksum(data: bytes) -> int:
    return zlib.crc32(data)


def split(data: bytes, size: int = MAX_CHUNK_BYTES) -> list[str]:
    """Cut UTF-8 into pieces of at most `size` bytes (4 or more), never inside a character."""
    chunks = []
    start = 0
    while start < len(data):
        chunk = data[start : start + size].decode(errors="ignore")
        chunks.append(chunk)
        start += len(chunk.encode())
    return chunks
