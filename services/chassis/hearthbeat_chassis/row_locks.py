"""How the replicas of a service divide periodic work. Nothing is kept in a database session."""

from typing import Any, TypeVar

from sqlalchemy import FromClause, Select

_Query = TypeVar("_Query", bound=Select[Any])


def take_unlocked(due: _Query, limit: int, of: FromClause | None = None) -> _Query:
    """The first rows of `due` that no other transaction holds. They are held until this one ends.

    Move their due time, or delete them, in the same transaction.
    """
    return due.limit(limit).with_for_update(of=of, skip_locked=True)
