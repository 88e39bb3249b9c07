"""Reads one page of a query, going on from the key of the previous page's last row."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import AwareDatetime, Field, TypeAdapter
from sqlalchemy import BigInteger, Column, RowMapping, Select, literal, tuple_

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import Database, Instant

_KEY_TYPES: dict[type, object] = {
    Instant: AwareDatetime,
    BigInteger: Annotated[int, Field(ge=0, lt=2**63)],
}


async def fetch(
    database: Database,
    query: Select[*tuple[Any, ...]],
    page: Page,
    *key: Column[Any],
    newest_first: bool = False,
) -> tuple[Sequence[RowMapping], str]:
    """The rows and the next page's token. `query` must select the `key` columns."""
    if last := paging.after(page, _reader(key)):
        values = tuple_(*(literal(v, column.type) for v, column in zip(last, key, strict=True)))
        query = query.where(tuple_(*key) < values if newest_first else tuple_(*key) > values)
    order = [column.desc() if newest_first else column for column in key]
    async with database.read() as connection:
        result = await connection.execute(query.order_by(*order).limit(paging.size(page) + 1))
    return paging.cut(
        page,
        result.mappings().all(),
        key=lambda row: [row[column] for column in key],
        weigh=lambda row: sum(len(v.encode()) for v in row.values() if isinstance(v, str)),
    )


@cache
def _reader(key: tuple[Column[Any], ...]) -> TypeAdapter[tuple[Any, ...]]:
    kinds = tuple(_KEY_TYPES.get(type(column.type), str) for column in key)
    return TypeAdapter(tuple[kinds])  # type: ignore[valid-type]
