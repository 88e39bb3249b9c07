"""Things that are changed in memory, so that many homes share one read and one write."""

from collections.abc import AsyncIterator, Callable, Container, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from operator import attrgetter

from pydantic_core import to_json
from sqlalchemy import Dialect, bindparam
from sqlalchemy.types import UserDefinedType

from hearthbeat_chassis.prepared import Prepared
from hearthbeat_liveness.core import status
from hearthbeat_liveness.core.route import Route
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.store import consequences, keys, routes, things
from hearthbeat_liveness.store.consequences import Consequences
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.tables import things as table

# A report leaves `stale_at` alone while that time is this far off, which spares its index a write.
# The sweep then comes early, and only moves the time on.
KEEP_STALE_AT = timedelta(minutes=5)


class FastJson(UserDefinedType[object]):
    """Writes JSON several times faster than the standard library."""

    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[object], str]:
        return lambda value: to_json(value).decode()


_LOAD = Prepared(
    things.SELECT.add_columns(table.c.stale_at).where(
        keys.AtKeys(table.c.home_id, table.c.route, table.c.address)
    )
)
_ONE = table.update().where(table.c.id == bindparam("key"))
_SAVE_EVIDENCE = Prepared(_ONE)
_SAVE_READINGS = Prepared(
    _ONE.values({name: bindparam(name, type_=FastJson()) for name in ("state", "field_times")})
)
# The only columns that the usual report changes. None of them has an index.
_READINGS = ("state", "field_times", "state_updated_at")
_other_evidence = attrgetter(*(set(things.EVIDENCE) - {*_READINGS, "stale_at"}))


class RouteDraft:
    """The things that one route of one home has named, with the changes not yet stored."""

    def __init__(self, home: Home, route: str, addresses: Iterable[str] = ()) -> None:
        self.home = home
        self.route = route
        self.addresses = set(addresses)
        self._forget()

    def _forget(self) -> None:
        self.things: dict[str, Thing] = {}
        """By address. A thing that is unknown or has left is missing."""
        self.stored: dict[str, tuple[Thing, datetime | None]] = {}
        """Each thing as it was loaded, with its `stale_at`."""
        self.consequences = Consequences(self.home)
        self._health: Route | None = None

    def change(self, changed: Iterable[Thing], to_show: Container[str] = ()) -> None:
        for thing in self.consequences.draw(changed, to_show):
            self.things[thing.address] = thing

    async def change_health(self, rule: Callable[[Route], Route]) -> None:
        before = self._health or await routes.get(self.home.connection, self.home.id, self.route)
        if (after := rule(before)) != before:
            async with self.in_database():
                await routes.save(self.home, before, after)
        self._health = after

    @asynccontextmanager
    async def in_database(self) -> AsyncIterator[None]:
        """Save the draft, let the block work on the database directly, and then load the draft
        again.

        This is for the rare change that reaches past the named things, such as an inventory.
        """
        await save([self])
        self._forget()
        yield
        await load([self])


async def load(drafts: Sequence[RouteDraft]) -> None:
    wanted = [(d.home.id, d.route, address) for d in drafts for address in d.addresses]
    if not wanted:
        return
    by_route = {(draft.home.id, draft.route): draft for draft in drafts}
    for row in await _LOAD.rows(drafts[0].home.connection, keys=keys.listed(wanted)):
        if row.left_at is None:
            draft, thing = by_route[row.home_id, row.route], things.from_row(row)
            draft.things[thing.address] = thing
            draft.stored[thing.address] = thing, row.stale_at


async def save(drafts: Sequence[RouteDraft]) -> None:
    readings, evidence = [], []
    for draft in drafts:
        soon = draft.home.now + KEEP_STALE_AT
        for address, thing in draft.things.items():
            before, stale_at = draft.stored[address]
            if thing is before:
                continue
            due = status.stale_at(thing)
            keeps = stale_at == due or (stale_at and due and soon < stale_at < due)
            if keeps and _other_evidence(thing) == _other_evidence(before):
                readings.append(
                    {
                        "key": thing.id,
                        "state": thing.state,
                        "field_times": thing.field_times,
                        "state_updated_at": thing.state_updated_at,
                    }
                )
            else:
                evidence.append(things.values(thing, things.EVIDENCE) | {"key": thing.id})
    if drafts:
        await _SAVE_READINGS.run_many(drafts[0].home.connection, readings)
        await _SAVE_EVIDENCE.run_many(drafts[0].home.connection, evidence)
        await consequences.write([draft.consequences for draft in drafts])
