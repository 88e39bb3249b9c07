"""What ingest refuses, beside the common errors."""

from hearthbeat_chassis.errors import Kind, ProblemType

GRACE_OUT_OF_RANGE = ProblemType(
    Kind.INVALID, "invalid_field", "must be from {shortest} to {longest} for a {kind} device"
)
ONLY_HUBS_ARE_RELAYED = ProblemType(
    Kind.INVALID, "invalid_field", "only a device of kind hub can have a relay"
)
WRONG_DEVICE = ProblemType(
    Kind.INVALID, "invalid_field", "must be the id of a device of kind {kind} in this property"
)
RELAY_FULL = ProblemType(Kind.CONFLICT, "relay_full", "A relay speaks for at most {limit} hubs.")
OWNER_NEEDED = ProblemType(
    Kind.FORBIDDEN, "owner_needed", "This is the home's hub, so only an owner may {act}."
)
KEY_REUSED = ProblemType(
    Kind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key made a device that differs, has changed or is over a day old. "
    "Use a new key.",
)
