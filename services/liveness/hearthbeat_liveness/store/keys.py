"""Finding many rows by a key of several columns, in one statement for any number of them."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Boolean, Column, ColumnElement, Text, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler


class AtKeys(ColumnElement[bool]):
    """The rows whose unique `columns` hold one of the `keys` that the statement is given.

    Each key is looked up by itself. Given a join, a planner may read a whole home or table.
    """

    type = Boolean()
    inherit_cache = False
    _is_implicitly_boolean = True

    def __init__(self, *columns: Column[str]) -> None:
        self.columns = columns


def listed(keys: Iterable[Sequence[str]]) -> str:
    return to_json(list(keys)).decode()


@compiles(AtKeys)
def _write(element: AtKeys, compiler: SQLCompiler, **options: Any) -> str:
    table, keys = element.columns[0].table.name, bindparam("keys", type_=Text)
    given = compiler.process(keys, **options)
    if compiler.dialect.name == "sqlite":
        row, part = "rowid", "json_extract(wanted.value, '$[{}]')"
        rows = "IN (SELECT ({}) FROM json_each({}) AS wanted)"
    else:
        row, part = "ctid", "wanted.value ->> {}"
        rows = "= ANY(ARRAY(SELECT ({}) FROM jsonb_array_elements({}::jsonb) AS wanted))"
    same = " AND ".join(f"one.{c.name} = {part.format(n)}" for n, c in enumerate(element.columns))
    one = f"SELECT one.{row} FROM {table} AS one WHERE {same}"
    return f"{table}.{row} {rows.format(one, given)}"
