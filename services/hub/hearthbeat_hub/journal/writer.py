"""Writes the journal. It never flushes the disk, and deletes old volumes before the disk fills."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hearthbeat_hub.core.clocks.clock import Stretch, Trust
from hearthbeat_hub.journal import volumes
from hearthbeat_hub.journal.entries import KEPT_FOR, Opening, ReadingsPart, Row, Snapshot
from hearthbeat_hub.journal.past_readings import parts_of
from hearthbeat_hub.journal.reader import Reader
from hearthbeat_hub.journal.volumes import Volume

log = logging.getLogger(__name__)

MOST_BYTES = 256 * 2**20
VOLUME_BYTES = 2 * 2**20
# The hub's own records need room, and the journal leaves them this much.
LEAST_FREE_BYTES = 64 * 2**20


class Writer:
    def __init__(self, folder: Path, most_bytes: int = MOST_BYTES) -> None:
        self.folder = folder
        self._most_bytes = most_bytes
        self._sizes: dict[Volume, int] = {}
        self._open: Volume | None = None
        self._failing = False
        with suppress(OSError):
            self._sizes = {
                it: (folder / it.name).stat().st_size for it in volumes.volumes_in(folder)
            }
        self._number = max((volume.number for volume in self._sizes), default=0)

    @property
    def is_full(self) -> bool:
        return self._open is not None and self._sizes[self._open] >= VOLUME_BYTES

    def open(self, opening: Opening, snapshot: Snapshot) -> bool:
        self._number += 1
        self._open = volume = Volume(self._number, opening)
        return self._write(volume, lambda: volumes.packed_snapshot(snapshot, volume.start))

    def append(self, until_ms: int, rows: Mapping[str, Sequence[Row]]) -> bool:
        volume = self._open
        return volume is not None and self._write(
            volume, lambda: volumes.packed_page(until_ms, rows)
        )

    def recount(self, since_ms: int, until_ms: int) -> Iterator[ReadingsPart]:
        try:
            yield from parts_of(Reader(self.folder), since_ms, until_ms)
        except (OSError, ValueError) as error:
            log.warning("Some past readings cannot be read from the journal: %s", error)
            yield ReadingsPart({}, [], until_ms)

    def redate(self, stretch: Stretch) -> None:
        for volume in reversed(list(self._sizes)):
            opening = volume.opening
            if opening.trust is Trust.CONFIRMED or opening.steady_ms < stretch.start * 1000 - 1:
                break
            wall_ms = opening.steady_ms + round(stretch.skew * 1000)
            dated = Volume(volume.number, opening._replace(wall_ms=wall_ms, trust=Trust.CONFIRMED))
            with suppress(OSError):
                (self.folder / volume.name).rename(self.folder / dated.name)
                self._sizes[dated] = self._sizes.pop(volume)
                if volume == self._open:
                    self._open = dated
        self._sizes = dict(sorted(self._sizes.items()))

    def _write(self, volume: Volume, pack: Callable[[], bytes]) -> bool:
        try:
            data = pack()
            if volume not in self._sizes:
                self.folder.mkdir(mode=0o700, exist_ok=True)
            self._make_room(volume, len(data))
            with (self.folder / volume.name).open("r+b" if volume in self._sizes else "wb") as file:
                file.seek(size := self._sizes.setdefault(volume, 0))
                self._sizes[volume] = size + file.write(data)
        except (OSError, ValueError) as error:
            if not self._failing:
                log.warning("The journal has a hole from now on: %s", error)
            self._failing, self._open = True, None
            return False
        self._failing = False
        return True

    def _make_room(self, volume: Volume, needed: int) -> None:
        free = shutil.disk_usage(self.folder).free - LEAST_FREE_BYTES
        lacking = needed - min(free, self._most_bytes - sum(self._sizes.values()))
        # Age is judged by steady time, since a clock that is set years ahead must not empty the
        # journal.
        oldest_ms = volume.opening.steady_ms - KEPT_FOR * 1000
        kept = list(self._sizes)
        for old, then in zip(kept, [*kept[1:], volume], strict=False):
            expired = then.opening.steady_ms <= oldest_ms or (
                volume.opening.trust is then.opening.trust is Trust.CONFIRMED
                and then.start <= volume.start - KEPT_FOR
            )
            if old == volume or not (expired or lacking > 0):
                break
            (self.folder / old.name).unlink(missing_ok=True)
            lacking -= self._sizes.pop(old)
        if lacking > 0:
            raise OSError("there is too little room on the disk")
