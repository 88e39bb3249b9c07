"""The journal's files. A volume's name says when it starts, and each page is one gzip member.

A page is a line with its end, and then a line of `[subject, rows]` for each subject, so `zcat`
shows a volume. Files only grow, and a page that is cut short or damaged ends its volume.
"""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic_core import from_json, to_json

from hearthbeat_hub.core.clocks.clock import Trust
from hearthbeat_hub.journal.entries import Opening, Row, Snapshot

_NAME = re.compile(r"(\d+)_(-?\d+)_(\d+)_(confirmed|assumed|wrong)_(first|next)\.gz")
_GZIP = 31
_READ_BYTES = 4096


class Volume(NamedTuple):
    number: int
    opening: Opening

    @property
    def name(self) -> str:
        steady, wall, trust, after_hole = self.opening
        return f"{self.number:08}_{steady}_{wall}_{trust}_{'first' if after_hole else 'next'}.gz"

    @property
    def start(self) -> float:
        return self.opening.wall_ms / 1000


def folder_of(data: Path, hub_id: str) -> Path:
    return data / f"{hub_id}.journal"


def volumes_in(folder: Path) -> list[Volume]:
    found = filter(None, (_NAME.fullmatch(path.name) for path in folder.glob("*.gz")))
    return sorted(
        Volume(int(it[1]), Opening(int(it[2]), int(it[3]), Trust(it[4]), it[5] == "first"))
        for it in found
    )


def packed_page(until_ms: int, rows: Mapping[str, Sequence[Row]]) -> bytes:
    lines = [b"%d" % until_ms, *map(to_json, rows.items()), b""]
    return zlib.compress(b"\n".join(lines), 3, _GZIP)


def packed_snapshot(snapshot: Snapshot, start: float) -> bytes:
    def since(at: float) -> float:
        return round(at - start, 3)

    parts = (
        snapshot.states,
        {a: {f: since(at) for f, at in its.items()} for a, its in snapshot.changed_at.items()},
        {address: since(at) for address, at in snapshot.heard_at.items()},
        sorted(snapshot.offline),
        sorted(snapshot.routes_down),
    )
    return zlib.compress(to_json(parts), 3, _GZIP)


def snapshot_in(member: bytes, start: float) -> Snapshot:
    states, changed_at, heard_at, offline, routes_down = from_json(member)
    return Snapshot(
        states,
        {a: {f: start + at for f, at in its.items()} for a, its in changed_at.items()},
        {address: start + at for address, at in heard_at.items()},
        set(offline),
        set(routes_down),
    )


def members_in(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each whole gzip member from the file's position on, with the position after it."""
    rest = b""
    while True:
        inflater, parts = zlib.decompressobj(_GZIP), []
        while not inflater.eof:
            if not (data := rest or file.read(_READ_BYTES)):
                return
            try:
                parts.append(inflater.decompress(data))
            except zlib.error:
                return
            rest = inflater.unused_data
        yield b"".join(parts), file.tell() - len(rest)


def end_of(page: bytes) -> int:
    return int(page[: page.index(b"\n")])


def mark_of(subject: str) -> bytes:
    """What the subject's line starts with."""
    return b"\n[" + to_json(subject) + b","


def rows_in(page: bytes, marks: Sequence[bytes] | None) -> list[tuple[str, list[Row]]]:
    if marks is None:
        lines = page.split(b"\n")[1:-1]
    else:
        starts = (page.find(mark) + 1 for mark in marks)
        lines = [page[start : page.index(b"\n", start)] for start in starts if start]
    return [from_json(line) for line in lines]
