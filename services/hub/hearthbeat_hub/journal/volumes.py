"""The journal's files. A volume's name says when it starts, and each page is one gzip member.

A page is a line with its end, and then a line of `[subject, rows]` for each subject, so `zcat`
shows a volume. A long page also has an index. Files only grow, and a page that is cut short or
damaged ends its volume.
"""

import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic_core import from_json, to_json

from hearthbeat_hub.core.clocks.clock import Trust
from hearthbeat_hub.journal import page_index
from hearthbeat_hub.journal.entries import Opening, Row, Snapshot

_NAME = re.compile(r"(\d+)_(-?\d+)_(\d+)_(confirmed|assumed|wrong)_(first|next)\.gz")
_GZIP, _NO_HEADER = 31, -15
_READ_BYTES = 4096
# A shorter page is inflated about as fast as an index is read, and would grow too much by one.
INDEXED_FROM_BYTES = 1024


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
    page = b"\n".join([b"%d" % until_ms, *map(to_json, rows.items()), b""])
    member = zlib.compress(page, 3, _GZIP)
    return member if len(page) < INDEXED_FROM_BYTES else page_index.added(member, until_ms, rows)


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


def next_member(file: BinaryIO) -> bytes | None:
    """The gzip member at the file's position, inflated, unless it is cut short or damaged."""
    inflater, parts = zlib.decompressobj(_GZIP), []
    while not inflater.eof:
        if not (data := file.read(_READ_BYTES)):
            return None
        try:
            parts.append(inflater.decompress(data))
        except zlib.error:
            return None
    file.seek(-len(inflater.unused_data), os.SEEK_CUR)
    return b"".join(parts)


def pages_in(file: BinaryIO, subjects: Collection[str] | None) -> Iterator[tuple[int, list[bytes]]]:
    """Each page from the file's position on: its end, and the lines of those subjects, or all."""
    sought = [(page_index.tag_of(it), b"\n[" + to_json(it) + b",") for it in subjects or ()]
    while True:
        if indexed := page_index.read(file):
            marks = [mark for tag, mark in sought if tag in indexed.tags]
            if subjects is not None and not marks:
                yield indexed.until_ms, []
                continue
            page = zlib.decompress(indexed.deflated, _NO_HEADER)
        elif (member := next_member(file)) is not None:
            page, marks = member, [mark for _, mark in sought]
        else:
            return
        until_ms = int(page[: page.index(b"\n")])
        yield until_ms, page.split(b"\n")[1:-1] if subjects is None else _lines_at(marks, page)


def rows_in(lines: Iterable[bytes]) -> list[tuple[str, list[Row]]]:
    return list(map(from_json, lines))


def _lines_at(marks: Iterable[bytes], page: bytes) -> list[bytes]:
    starts = [page.find(mark) + 1 for mark in marks]
    return [page[start : page.index(b"\n", start)] for start in starts if start]
