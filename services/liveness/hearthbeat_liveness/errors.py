"""The problems that are particular to this service."""

from hearthbeat_chassis.errors import ProblemKind, ProblemType

TOO_MANY_THINGS = ProblemType(
    ProblemKind.INVALID,
    "too_many_endpoints",
    "A home can have {limit:,} things, and this would be {over:,} too many.",
)
TOO_MANY_ROOMS = ProblemType(
    ProblemKind.INVALID, "too_many_rooms", "A home can have {limit:,} rooms."
)
TOO_MANY_OF_A_KIND = ProblemType(
    ProblemKind.INVALID, "too_many_endpoints", "A home can have {limit:,} {what}. Delete one first."
)
HUB_TOO_OLD = ProblemType(
    ProblemKind.CONFLICT, "hub_too_old", "This home's hub cannot hold {what}. Upgrade the hub."
)
UNSUPPORTED_FIELD = ProblemType(
    ProblemKind.INVALID,
    "unsupported_field",
    "This thing cannot set {name}; it can set {offered}.",
)
INVALID_VALUE = ProblemType(
    ProblemKind.INVALID, "invalid_value", "On this thing, {name} must be {takes}."
)
KEY_REUSED = ProblemType(
    ProblemKind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key came with a different command. Use a new key for each command.",
)
ALREADY_REPLACED = ProblemType(
    ProblemKind.CONFLICT,
    "already_replaced",
    "This thing was already replaced. Replace {id} instead.",
)
