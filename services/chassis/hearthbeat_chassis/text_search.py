"""Finds rows by any part of their text, a page at a time, in a large table.

On PostgreSQL a migration gives the table a GIN index of each row's *terms*: the three characters
that begin at each place in its text, and any tags, such as `MODEL=plug`. That needs no extension.
The index is quick for what is rare, and reading the table in order is quick for what is common. The
planner cannot tell which a search is, so a search first reads some rows in order, and then uses the
index for the rest of the page.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Text, cast, func, literal, or_, select
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.ext.asyncio import AsyncConnection

# Rows that are read in order before the index takes over, for a page of one. The two ways cost the
# same at a number that grows with the square root of the page's size.
ROWS_IN_ORDER = 400


@dataclass(frozen=True)
class Search:
    id: Column[str]
    condition: ColumnElement[bool]
    # The expression that the index was made of.
    terms: ColumnElement[Any]
    # Queries of the index, from `has_text` and `has_any_tag`, that hold wherever `condition` does.
    clues: Sequence[str]


def has_text(text: str) -> str:
    if len(text) < 3:
        return f"{_quoted(text)}:*"
    return " & ".join(sorted({_quoted(text[at : at + 3]) for at in range(len(text) - 2)}))


def has_any_tag(name: str, values: Sequence[str]) -> str:
    return f"({' | '.join(_quoted(f'{name}={value}') for value in values)})"


async def first_ids(
    connection: AsyncConnection, search: Search, limit: int, after: str = ""
) -> list[str]:
    """Give the lowest ids above `after` of the rows that match."""
    key = search.id
    if connection.dialect.name == "sqlite" or not search.clues:
        plain = select(key).where(search.condition, key > after).order_by(key).limit(limit)
        return list(await connection.scalars(plain))

    count = round(ROWS_IN_ORDER * math.sqrt(limit))
    place = func.row_number().over(order_by=key, rows=(None, 0))
    window = (
        select(key.label("id"), search.condition.label("matches"), place.label("place"))
        .where(key > after)
        .order_by(key)
        # The limit is written into the SQL. As a parameter, it could get a generic plan that sorts
        # the whole table.
        .limit(literal(count, literal_execute=True))
        .subquery()
    )
    of_interest = select(window).where(or_(window.c.matches, window.c.place == count))
    rows = (await connection.execute(of_interest.order_by(window.c.id).limit(limit))).all()
    ids = [row.id for row in rows if row.matches]
    if len(ids) == limit or not rows or rows[-1].place < count:
        return ids

    # The planner does not look into a subquery, so it expects few rows and always takes the index.
    query = select(cast(literal(" & ".join(search.clues), Text), TSQUERY)).scalar_subquery()
    indexed = select(key.label("id")).where(search.terms.bool_op("@@")(query), search.condition)
    found = indexed.cte().prefix_with("MATERIALIZED").c.id
    rest = select(found).where(found > rows[-1].id).order_by(found).limit(limit - len(ids))
    return [*ids, *await connection.scalars(rest)]


def _quoted(term: str) -> str:
    return "'" + term.replace("\\", "\\\\").replace("'", "''") + "'"
