"""The index of a long page, which lets a reader skip the page without inflating it.

The index is an extra field in the page's gzip header (RFC 1952), which any other reader passes
over. It has a checksum, the page's end, and a tag of two bytes for each subject.
"""

import os
import struct
import zlib
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

_PLAIN_HEADER_BYTES = 10
# Deflate, with an extra field, no date, and from an unknown system.
_OPENING = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff"
_FIELD_ID = b"HB"
# The opening, the length of all extra fields, and this one's id and length. Then the field begins,
# with the checksum of all that follows in the member, and the length of that.
_HEADER = struct.Struct("<10sH2sHII")
_FIELD_HEADER_BYTES, _BYTES_BEFORE_END = 4, 8
_END = struct.Struct("<q")
# The number of different tags. It is small enough for all of them to fit in an extra field.
_TAGS = 2**14
# No page comes near this, so a greater length is damage, and must not be allocated.
_LONGEST_BYTES = 2**25


class Indexed(NamedTuple):
    until_ms: int
    tags: bytes
    """A subject whose tag is not in these is not in the page."""
    deflated: memoryview
    """The page's data, with no gzip header.

    The index's checksum has already been checked over it.
    """


def tag_of(subject: str) -> bytes:
    return (zlib.crc32(subject.encode()) % _TAGS).to_bytes(2)


def added(member: bytes, until_ms: int, subjects: Iterable[str]) -> bytes:
    """Add an index to a gzip member whose header has no optional parts, as zlib writes it."""
    index = _END.pack(until_ms) + b"".join(sorted(set(map(tag_of, subjects))))
    rest, length = index + member[_PLAIN_HEADER_BYTES:], _BYTES_BEFORE_END + len(index)
    lengths = _FIELD_HEADER_BYTES + length, _FIELD_ID, length
    return _HEADER.pack(_OPENING, *lengths, zlib.crc32(rest), len(rest)) + rest


def read(file: BinaryIO) -> Indexed | None:
    """Read the page at the file's position.

    If it has no index or is damaged, return None and leave the position as it was.
    """
    header, rest = file.read(_HEADER.size), b""
    if len(header) == _HEADER.size and header.startswith(_OPENING):
        _, all_fields, _, length, checksum, size = _HEADER.unpack(header)
        if all_fields == _FIELD_HEADER_BYTES + length and _END.size < size < _LONGEST_BYTES:
            rest = file.read(size)
            if zlib.crc32(rest) == checksum:
                [until_ms], cut = _END.unpack_from(rest), length - _BYTES_BEFORE_END
                return Indexed(until_ms, rest[_END.size : cut], memoryview(rest)[cut:])
    file.seek(-len(header) - len(rest), os.SEEK_CUR)
    return None
