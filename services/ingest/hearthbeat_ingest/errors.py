"""What ingest refuses, beside the common errors."""

from hearthbeat_chassis.errors import ProblemKind, ProblemType

GRACE_OUT_OF_RANGE = ProblemType(
    ProblemKind.INVALID, "invalid_field", "must be from {shortest} to {longest} for a {kind} device"
)
ONLY_HUBS_ARE_RELAYED = ProblemType(
    ProblemKind.INVALID, "invalid_field", "only a device of kind hub can have a relay"
)
WRONG_DEVICE = ProblemType(
    ProblemKind.INVALID,
    "invalid_field",
    "must be the id of a device of kind {kind} in this home",
)
RELAY_FULL = ProblemType(
    ProblemKind.CONFLICT, "relay_full", "A relay speaks for at most {limit} hubs."
)
OWNER_NEEDED = ProblemType(
    ProblemKind.FORBIDDEN, "owner_needed", "This is the home's hub, so only an owner may {act}."
)
KEY_REUSED = ProblemType(
    ProblemKind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key made a device that differs, has changed or is over a day old. "
    "Use a new key.",
)
SERIAL_REPEATED = ProblemType(
    ProblemKind.CONFLICT,
    "serial_repeated",
    "Nothing was made. These serials are listed twice: {serials}.",
)
SERIAL_TAKEN = ProblemType(
    ProblemKind.CONFLICT,
    "serial_taken",
    "Nothing was made. Devices have these serials already: {serials}.",
)
BATCH_KEY_REUSED = ProblemType(
    ProblemKind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key made a batch that differs, has changed or is over a day old.",
)
BATCH_IN_USE = ProblemType(
    ProblemKind.CONFLICT,
    "batch_in_use",
    "{serial} of this batch has been claimed, so the batch stays. Retire its devices singly.",
)
UNKNOWN_CODE = ProblemType(
    ProblemKind.NOT_FOUND,
    "unknown_claim_code",
    "No device has this claim code. Check it on the label.",
)
CODE_OF_WRONG_LENGTH = ProblemType(
    ProblemKind.NOT_FOUND,
    "unknown_claim_code",
    "No device has this claim code. A code has {length} letters and digits, and this has {typed}.",
)
ALREADY_CLAIMED = ProblemType(
    ProblemKind.CONFLICT,
    "already_claimed",
    "This device belongs to another home. Its owner has to release it first.",
)
ALREADY_HERE = ProblemType(
    ProblemKind.CONFLICT, "already_claimed", "This device is in this home already."
)
CLAIM_KEY_REUSED = ProblemType(
    ProblemKind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key claimed another device. Use a new key.",
)
FRESH_START_NEEDED = ProblemType(
    ProblemKind.CONFLICT,
    "fresh_start_needed",
    "This device has had an owner. To show that you hold it, switch it off and on again, "
    "let it connect, and claim it within {minutes} minutes.",
)
ANOTHER_START_NEEDED = ProblemType(
    ProblemKind.CONFLICT,
    "fresh_start_needed",
    "This device has had an owner, and it connected just after an outage, as all devices did. To "
    "show that you hold it, switch it off and on again. "
    "If that fails, repeat it in {minutes} minutes.",
)
HUB_NOT_EMPTIED = ProblemType(
    ProblemKind.CONFLICT,
    "hub_not_emptied",
    "This hub is still erasing its last home. Leave it connected, and try again in a minute.",
)
NOT_CLAIMED = ProblemType(
    ProblemKind.CONFLICT,
    "not_claimed",
    "This device is in no home. To remove it for good, retire it.",
)
NOT_FROM_A_BATCH = ProblemType(
    ProblemKind.CONFLICT,
    "not_from_a_batch",
    "This device was not made in a batch, and has no claim code. Delete it instead.",
)
STAFF_NEEDED = ProblemType(
    ProblemKind.FORBIDDEN,
    "staff_needed",
    "This device got its password in the factory, so only staff may change it.",
)
