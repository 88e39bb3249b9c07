"""Errors that callers may see. Each is declared once and keeps its reason across gRPC and HTTP."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from pydantic import BaseModel, ValidationError


class ProblemKind(IntEnum):
    """The broad class of a problem. The value is the HTTP status."""

    UNAUTHENTICATED = 401
    FORBIDDEN = 403
    NOT_FOUND = 404
    CONFLICT = 409
    TOO_LARGE = 413
    INVALID = 422
    TOO_MANY = 429
    INTERNAL = 500
    UNAVAILABLE = 503


class Problem(Exception):
    """An error that a caller may see. `reason` is for programs, and `detail` is for people."""

    def __init__(self, kind: ProblemKind, reason: str, detail: str, field: str = "") -> None:
        super().__init__(detail)
        self.kind = kind
        self.reason = reason
        self.detail = detail
        self.field = field
        """The path of the field at fault, such as `do[2].thingId`."""


@dataclass(frozen=True)
class ProblemType:
    """The declaration of one problem. Call it with its template's values to get the exception."""

    kind: ProblemKind
    reason: str
    template: str

    def __call__(self, field: str = "", **attributes: object) -> Problem:
        return Problem(self.kind, self.reason, self.template.format(**attributes), field)


NOT_FOUND = ProblemType(ProblemKind.NOT_FOUND, "not_found", "There is no such {what}.")
"""There is no such URL or resource, or it is in a home that the caller cannot see."""
FORBIDDEN = ProblemType(ProblemKind.FORBIDDEN, "forbidden", "Your role here does not allow this.")
"""The caller's role or credentials do not allow this."""
INVALID = ProblemType(ProblemKind.INVALID, "invalid_field", "{why}")
"""A value is missing, unknown or wrong. `field` names it, and `detail` says why."""
UNAVAILABLE = ProblemType(ProblemKind.UNAVAILABLE, "unavailable", "The {what} is not answering.")
"""A service, a database or the broker is away. The request may have been carried out."""
DISK_FULL = ProblemType(
    ProblemKind.UNAVAILABLE,
    "disk_full",
    "The disk is full, so the {what} cannot write. Free some space, and it goes on by itself.",
)
"""A database or the broker has no room to write."""
INTERNAL = ProblemType(
    ProblemKind.INTERNAL, "internal", "The service failed; its log has the cause."
)

_Model = TypeVar("_Model", bound=BaseModel)


def parse(model: type[_Model], json: str) -> _Model:
    """Read a document that came over gRPC, where the gateway may not have checked it."""
    try:
        return model.model_validate_json(json)
    except ValidationError as error:
        first = error.errors()[0]
        raise INVALID(
            ".".join(map(str, first["loc"])), why=first["msg"].removeprefix("Value error, ")
        ) from None
