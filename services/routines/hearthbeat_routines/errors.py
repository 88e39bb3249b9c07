"""The errors that callers of the routines service may see."""

from hearthbeat_chassis.errors import Kind, Problem, ProblemType
from hearthbeat_routines.core.refusals import Reason, Refused

HUB_OFFLINE = ProblemType(Kind.CONFLICT, "hub_offline", "{why}, so nothing was started or queued.")
"""The home has no hub, or its hub is offline or has been silent for 200 s."""
NOT_EXECUTABLE = ProblemType(Kind.CONFLICT, "not_executable", "{why}")
"""The routine cannot run, and `detail` says why."""
RUN_FINISHED = ProblemType(Kind.CONFLICT, "run_finished", "This run has already ended: {status}.")
KEY_REUSED = ProblemType(
    Kind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key was used for {other}. Send a new key.",
)
QUEUE_FULL = ProblemType(
    Kind.TOO_MANY, "queue_full", "{limit} runs are already waiting for this home's hub."
)
OWNERS_ONLY = ProblemType(
    Kind.FORBIDDEN, "forbidden", "Only an owner may give security consent. Ask one to save it."
)
ROUTINES_WOULD_BREAK = ProblemType(
    Kind.CONFLICT,
    "routines_would_break",
    "With “{name}” in its place, some routines would not work as they do. {losses} "
    "Choose another thing, or force the replacement and then edit them.",
)
NO_REHEARSAL = {
    reason: ProblemType(kind, reason, text)
    for reason, kind, text in (
        ("no_hub", Kind.CONFLICT, "This home has no hub, and only a hub can rehearse a routine."),
        ("hub_offline", Kind.CONFLICT, "{why}, and only the hub can rehearse a routine."),
        ("hub_too_old", Kind.CONFLICT, "This home's hub is too old to rehearse. Update it."),
        ("hub_no_reply", Kind.CONFLICT, "The hub did not answer. Try again."),
        ("rehearsal_failed", Kind.CONFLICT, "The hub could not rehearse it. See its log."),
        (
            "too_many_rehearsals",
            Kind.TOO_MANY,
            "The hub is busy with other rehearsals. Try again in a moment.",
        ),
        (
            "rehearsal_too_large",
            Kind.INVALID,
            "This is more than the hub can rehearse at once. Try a shorter {what}.",
        ),
    )
}

_KINDS = {
    Reason.EXCLUSIONS_WOULD_BE_DROPPED: Kind.CONFLICT,
    Reason.EDIT_CONFLICT: Kind.CONFLICT,
    Reason.ROUTINE_IN_USE: Kind.CONFLICT,
    Reason.FORBIDDEN: Kind.FORBIDDEN,
}


def to_problem(refused: Refused) -> Problem:
    kind = _KINDS.get(refused.reason, Kind.INVALID)
    return Problem(kind, refused.reason, refused.detail, refused.field)
