"""Finds a page of the fleet's devices.

It filters by the status that the sweep stored, so only the devices on the page are judged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import and_, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis import text_search
from hearthbeat_ingest.store import judged_devices
from hearthbeat_ingest.store.fleet_counts import Filters
from hearthbeat_ingest.tables import FLEET_TERMS, devices, fleet

# Every padded serial has "000", so the index also has a tag for each of these lengths of zeros.
_RUNS_OF_ZEROS = range(4, 13)


@dataclass(frozen=True)
class FleetQuery:
    # The allowed values, by column of `fleet`.
    filters: Filters
    # Text from `registry.folded`. A device matches by its id, its home's id, or part of its name or
    # serial.
    text: str
    # A device in one of these homes matches whatever its own text.
    home_ids: Sequence[str]


async def first(
    connection: AsyncConnection, wanted: FleetQuery, after: str, limit: int, now: float
) -> list[judged_devices.JudgedDevice]:
    passes = and_(true(), *(fleet.c[name].in_(values) for name, values in wanted.filters.items()))
    clues = [text_search.has_any_tag(name.upper(), each) for name, each in wanted.filters.items()]
    condition = passes
    ids: list[str] = []
    if wanted.text:
        condition &= fleet.c.search_text.contains(wanted.text, autoescape=True)
        clues.append(text_search.has_text(wanted.text))
        if runs := [length for length in _RUNS_OF_ZEROS if "0" * length in wanted.text]:
            clues.append(text_search.has_any_tag("ZEROS", [str(max(runs))]))
        in_homes = devices.c.home_id.in_([wanted.text, *wanted.home_ids])
        named = select(devices.c.id).where(in_homes | (devices.c.id == wanted.text)).cte()
        # Materialized, or the planner might scan the whole table for these few devices.
        named = named.prefix_with("MATERIALIZED")
        listed = select(fleet.c.id).where(fleet.c.id == named.c.id, passes).scalar_subquery()
        theirs = select(named.c.id).where(named.c.id > after, listed.is_not(None))
        ids += await connection.scalars(theirs.order_by(named.c.id).limit(limit))
    search = text_search.Search(fleet.c.id, condition, FLEET_TERMS, clues)
    ids += await text_search.first_ids(connection, search, limit, after)
    page = judged_devices.DEVICES.where(devices.c.id.in_(ids)).order_by(devices.c.id).limit(limit)
    return await judged_devices.many(connection, page, now)
