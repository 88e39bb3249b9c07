"""How the replicas of a service divide periodic work. Nothing is kept in a database session."""

from typing import Any, TypeVar

from sqlalchemy import FromClause, Select

_Query = TypeVar("_Query", bound=Select[Any])


def take_unlocked(due: _Query, limit: int, of: FromClause | None = None) -> _Query:
    """Make a query lock the first rows of `due` that no other transaction has locked.

    The locks last until this transaction ends. Move the rows' due time, or delete them, before
    then.
    """
    return due.limit(limit).with_for_update(of=of, skip_locked=True)
