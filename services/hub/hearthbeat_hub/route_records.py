"""Records that a route keeps in the hub's file, so that it has them after a restart. No I/O."""

import zlib
from collections.abc import Mapping


class RouteRecords:
    """A route's compressed records. The shell loads them at the start and saves the changes."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._packed: dict[str, bytes] = {}
        self._unsaved: dict[str, bytes | None] = {}

    def load(self, records: Mapping[str, bytes]) -> None:
        """Take the saved records whose keys begin with `prefix`."""
        self._packed = dict(records)

    def take_unsaved(self) -> dict[str, bytes | None]:
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved

    def names(self) -> list[str]:
        return [key.removeprefix(self.prefix) for key in self._packed]

    def keep(self, name: str, payload: bytes) -> None:
        key, packed = self.prefix + name, zlib.compress(payload, 1)
        if self._packed.get(key) != packed:
            self._packed[key] = self._unsaved[key] = packed

    def forget(self, name: str) -> None:
        if self._packed.pop(self.prefix + name, None) is not None:
            self._unsaved[self.prefix + name] = None

    def recall(self, name: str) -> bytes:
        """The record's payload, or empty bytes if it is missing or damaged."""
        try:
            return zlib.decompress(self._packed[self.prefix + name])
        except (KeyError, zlib.error):
            return b""
