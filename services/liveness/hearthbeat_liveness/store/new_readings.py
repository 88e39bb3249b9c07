"""Readings as they arrive: one row for each home and transaction, until they are packed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic_core import to_json
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.prepared import Prepared
from hearthbeat_liveness.core.noting import Noted
from hearthbeat_liveness.core.spans import moment_of
from hearthbeat_liveness.tables import new_readings

# Reports. Packing costs for each field that it touches, so it waits until a home has many.
PACK_AFTER = 500

_ADD = Prepared(new_readings.insert())


class NewReadings:
    """Counts what this replica has added. What a restart forgets is packed by its age."""

    def __init__(self) -> None:
        self.due: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._number = 0

    async def add(
        self, connection: AsyncConnection, by_home: Mapping[str, Sequence[Noted]], now: datetime
    ) -> None:
        self._number = number = max(self._number + 1, moment_of(now))
        rows = []
        for home, noted in by_home.items():
            rows.append({"property_id": home, "number": number, "noted": to_json(noted)})
            self._counts[home] += len(noted)
            if self._counts[home] >= PACK_AFTER:
                self.due.add(home)
        await _ADD.run_many(connection, rows)

    def packed(self, home: str) -> None:
        self.due.discard(home)
        self._counts.pop(home, None)
