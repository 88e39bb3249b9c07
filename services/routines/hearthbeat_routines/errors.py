"""The errors that callers of the routines service may see."""

from hearthbeat_chassis.errors import Problem, ProblemKind, ProblemType
from hearthbeat_routines.core.refusals import RefusalReason, Refused

HUB_OFFLINE = ProblemType(
    ProblemKind.CONFLICT, "hub_offline", "{why}, so nothing was started or queued."
)
"""The home has no hub, or its hub is offline or has been silent for 200 s."""
NOT_EXECUTABLE = ProblemType(ProblemKind.CONFLICT, "not_executable", "{why}")
"""The routine cannot run, and `detail` says why."""
RUN_FINISHED = ProblemType(
    ProblemKind.CONFLICT, "run_finished", "This run has already ended: {status}."
)
KEY_REUSED = ProblemType(
    ProblemKind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key was used for {other}. Send a new key.",
)
QUEUE_FULL = ProblemType(
    ProblemKind.TOO_MANY, "queue_full", "{limit} runs are already waiting for this home's hub."
)
OWNERS_ONLY = ProblemType(
    ProblemKind.FORBIDDEN,
    "forbidden",
    "Only an owner may give security consent. Ask one to save it.",
)
ROUTINES_WOULD_BREAK = ProblemType(
    ProblemKind.CONFLICT,
    "routines_would_break",
    "With “{name}” in its place, some routines would not work as they do. {losses} "
    "Choose another thing, or force the replacement and then edit them.",
)
NO_REHEARSAL = {
    reason: ProblemType(kind, reason, text)
    for reason, kind, text in (
        (
            "no_hub",
            ProblemKind.CONFLICT,
            "This home has no hub, and only a hub can rehearse a routine.",
        ),
        ("hub_offline", ProblemKind.CONFLICT, "{why}, and only the hub can rehearse a routine."),
        ("hub_too_old", ProblemKind.CONFLICT, "This home's hub is too old to rehearse. Update it."),
        ("hub_no_reply", ProblemKind.CONFLICT, "The hub did not answer. Try again."),
        ("rehearsal_failed", ProblemKind.CONFLICT, "The hub could not rehearse it. See its log."),
        (
            "too_many_rehearsals",
            ProblemKind.TOO_MANY,
            "The hub is busy with other rehearsals. Try again in a moment.",
        ),
        (
            "rehearsal_too_large",
            ProblemKind.INVALID,
            "This is more than the hub can rehearse at once. Try a shorter {what}.",
        ),
    )
}

_KINDS = {
    RefusalReason.EXCLUSIONS_WOULD_BE_DROPPED: ProblemKind.CONFLICT,
    RefusalReason.EDIT_CONFLICT: ProblemKind.CONFLICT,
    RefusalReason.ROUTINE_IN_USE: ProblemKind.CONFLICT,
    RefusalReason.FORBIDDEN: ProblemKind.FORBIDDEN,
}


def to_problem(refused: Refused) -> Problem:
    kind = _KINDS.get(refused.reason, ProblemKind.INVALID)
    return Problem(kind, refused.reason, refused.detail, refused.field)
