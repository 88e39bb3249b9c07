"""Dying at a chosen step, and what a hub's disk holds afterwards."""

from collections.abc import Mapping

from hearthbeat_hub.core.platform import outbox


class Killed(Exception):
    pass


class Fuse:
    """Kills a process once it has taken `steps` more steps of I/O."""

    def __init__(self) -> None:
        self.steps: int | None = None

    def burn(self) -> None:
        if self.steps is not None:
            self.steps -= 1
            if self.steps < 0:
                self.steps = None
                raise Killed


class Disk:
    """As SQLite's log: a power cut takes back the latest saves, as far as the last durable one."""

    def __init__(self, fuse: Fuse) -> None:
        self.records: dict[str, bytes] = {}
        self._fuse = fuse
        self._undo: list[dict[str, bytes | None]] = []

    @property
    def unflushed(self) -> int:
        return len(self._undo)

    def save(self, records: Mapping[str, bytes | None], *, durable: bool) -> None:
        self._fuse.burn()
        if durable:
            self._undo.clear()
        else:
            self._undo.append({key: self.records.get(key) for key in records})
        self._apply(records)
        self._fuse.burn()

    def load(self, prefix: str, limit: int) -> dict[str, bytes]:
        keys = sorted(key for key in self.records if key.startswith(prefix))
        return {key: self.records[key] for key in keys[:limit]}

    def for_a_start(self) -> dict[str, bytes]:
        return {k: v for k, v in self.records.items() if not k.startswith(outbox.PREFIX)}

    def cut_power(self, saves_lost: int) -> None:
        for _ in range(saves_lost):
            self._apply(self._undo.pop())
        self._undo.clear()

    def _apply(self, records: Mapping[str, bytes | None]) -> None:
        for key, value in records.items():
            if value is None:
                self.records.pop(key, None)
            else:
                self.records[key] = value
