"""Statements that SQLAlchemy compiles once, and that then go straight to the driver.

They are for the paths that every message takes, where SQLAlchemy's work on each execution would
cost several times the database's own.
"""

import json
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    Boolean,
    ColumnDefault,
    ColumnElement,
    Dialect,
    Float,
    Numeric,
    Table,
    Text,
    TypeDecorator,
    bindparam,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import ClauseElement
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

from hearthbeat_chassis.postgres import driver_of
from hearthbeat_chassis.sqlite import InlineConnection

Values = Mapping[str, Any]
Insert = Callable[[Table], sqlite.Insert | postgresql.Insert]
_Convert = Callable[[Any], Any]


class Prepared:
    """A statement that is compiled on first use. Define it at module level.

    For an upsert, give a function of the database's own `insert`.

    As with `execute`, values are named by `bindparam`, and other names are columns to write.
    """

    def __init__(self, statement: ClauseElement | Callable[[Insert], ClauseElement]) -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    async def rows(self, connection: AsyncConnection, /, **values: Any) -> list[Any]:
        """Run the statement once. The rows, if it returns any, are named tuples."""
        compiled = self._for(connection.dialect, values)
        arguments = compiled.arguments(values)
        if isinstance(connection, InlineConnection):
            await connection.share_loop()
            return compiled.rows(connection.driver.execute(compiled.sql, arguments).fetchall())
        return compiled.rows(await driver_of(connection).fetch(compiled.sql, *arguments))

    async def run_many(self, connection: AsyncConnection, each: Sequence[Values]) -> None:
        """Run the statement for each set of values. All sets must have the same names."""
        if not each:
            return
        compiled = self._for(connection.dialect, each[0])
        arguments = [compiled.arguments(values) for values in each]
        if isinstance(connection, InlineConnection):
            await connection.share_loop()
            connection.driver.executemany(compiled.sql, arguments)
        else:
            await driver_of(connection).executemany(compiled.sql, arguments)

    def _for(self, dialect: Dialect, values: Values) -> "_Compiled":
        key = (dialect.name, *values)
        if (compiled := self._compiled.get(key)) is None:
            statement = self._statement
            if not isinstance(statement, ClauseElement):
                statement = statement(
                    sqlite.insert if dialect.name == "sqlite" else postgresql.insert
                )
            compiled = self._compiled[key] = _Compiled(statement, dialect, list(values))
        return compiled


def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """`column IN` the list of texts or integers called `name`, in one statement for any length."""
    return _Among(column, bindparam(name, type_=_List(column.type))).as_comparison(1, 2)


class _Compiled:
    def __init__(self, statement: ClauseElement, dialect: Dialect, names: list[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=names)
        assert isinstance(compiled, SQLCompiler)
        if compiled.post_compile_params or compiled.literal_execute_params:
            raise TypeError("a prepared statement takes a list through among(), and not in_()")
        self.sql = compiled.string
        order = compiled.positiontup or []
        binds = [compiled.binds[name] for name in order]
        self._constants = {
            name: bind.effective_value
            for name, bind in zip(order, binds, strict=True)
            if not bind.required and name not in names
        }
        for column in compiled.insert_prefetch:
            if not isinstance(column.default, ColumnDefault) or not column.default.is_scalar:
                raise TypeError(f"a prepared statement needs a value for {column}")
            self._constants[column.key] = column.default.arg
        self._pick: Callable[[Values], Sequence[Any]] = (
            itemgetter(*order) if len(order) > 1 else lambda values: [values[n] for n in order]
        )
        self._to_driver = _numbered(
            [bind.type.dialect_impl(dialect).bind_processor(dialect) for bind in binds]
        )
        columns = getattr(statement, "exported_columns", {})
        self._row: _Convert = namedtuple("Row", columns.keys(), rename=True)._make  # type: ignore[attr-defined]
        self._from_driver = _numbered([_reader(c.type, dialect) for c in columns.values()])

    def arguments(self, values: Values) -> Sequence[Any]:
        picked = self._pick({**self._constants, **values} if self._constants else values)
        return _converted(picked, self._to_driver) if self._to_driver else picked

    def rows(self, found: Sequence[Sequence[Any]]) -> list[Any]:
        if self._from_driver:
            found = [_read(row, self._from_driver) for row in found]
        return list(map(self._row, found))


def _reader(kind: TypeEngine[Any], dialect: Dialect) -> _Convert | None:
    if isinstance(kind, Float | Numeric):
        return None  # Both drivers give a float as it is.
    return kind.dialect_impl(dialect).result_processor(dialect, None)


def _numbered(converters: Sequence[_Convert | None]) -> list[tuple[int, _Convert]]:
    return [(place, convert) for place, convert in enumerate(converters) if convert]


def _converted(values: Sequence[Any], converters: list[tuple[int, _Convert]]) -> list[Any]:
    result = list(values)
    for place, convert in converters:
        result[place] = convert(result[place])
    return result


def _read(row: Sequence[Any], converters: list[tuple[int, _Convert]]) -> list[Any]:
    result = list(row)
    for place, convert in converters:
        if (value := result[place]) is not None:
            result[place] = convert(value)
    return result


class _List(TypeDecorator[Any]):
    """An array on PostgreSQL, and JSON on SQLite."""

    impl = Text
    cache_ok = True

    def __init__(self, item: TypeEngine[Any]) -> None:
        super().__init__()
        self.item = item

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return Text() if dialect.name == "sqlite" else postgresql.ARRAY(self.item)

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return json.dumps(list(value)) if dialect.name == "sqlite" else list(value)


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


@compiles(_Among)
def _write_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY({values}))"
