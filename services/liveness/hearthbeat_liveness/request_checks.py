"""Checks of the ids, names and other fields in a gRPC request."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from hearthbeat_chassis.errors import INVALID, NOT_FOUND
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.store import things
from hearthbeat_liveness.store.home import Home
from hearthbeat_model.document import Name, is_id

_NAME: TypeAdapter[str] = TypeAdapter(Name)
_Value = TypeVar("_Value")


def valid_field(field: str, validate: Callable[[str], _Value], given: str) -> _Value:
    try:
        return validate(given)
    except ValidationError as error:
        raise INVALID(field, why=error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def valid_id(given: str, what: str = "home") -> str:
    """A malformed id gets the same answer as an unknown one."""
    if not is_id(given):
        raise NOT_FOUND(what=what)
    return given


def valid_name(given: str) -> str:
    return valid_field("name", _NAME.validate_python, given)


async def still_there(home: Home, thing_id: str) -> Thing:
    """Read the thing again under its home's lock, since it may have left in the meantime."""
    if found := await things.get(home.connection, thing_id):
        return found
    raise NOT_FOUND(what="thing")
