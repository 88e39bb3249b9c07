"""The gateway's own error types. `accounts/errors.py` has more, about accounts."""

import math
from datetime import timedelta

from hearthbeat_chassis.errors import Problem, ProblemKind, ProblemType

NOT_SIGNED_IN = ProblemType(
    ProblemKind.UNAUTHENTICATED,
    "not_signed_in",
    "Send `Authorization: Bearer TOKEN` with a current token from POST /sessions.",
)
BAD_APP_CREDENTIALS = ProblemType(
    ProblemKind.UNAUTHENTICATED,
    "bad_app_credentials",
    "Send an App ID and its current secret as HTTP Basic credentials.",
)
WRONG_PASSWORD = ProblemType(
    ProblemKind.UNAUTHENTICATED, "wrong_credentials", "The e-mail address or the password is wrong."
)
WRONG_CURRENT_PASSWORD = ProblemType(
    ProblemKind.INVALID, "invalid_field", "must be the password that you have now"
)
BAD_CODE = ProblemType(
    ProblemKind.UNAUTHENTICATED,
    "bad_code",
    "This sign-in link is wrong, used or too old. Restart Hearthbeat for a new one.",
)
STAFF_ONLY = ProblemType(ProblemKind.FORBIDDEN, "forbidden", "Only staff may do this.")
SANDBOX_ONLY = ProblemType(ProblemKind.FORBIDDEN, "forbidden", "Only DEV credentials may do this.")

EMAIL_TAKEN = ProblemType(
    ProblemKind.CONFLICT, "email_taken", "An account has this address already."
)
"""An account has this address already."""
FIRST_ACCOUNT = ProblemType(
    ProblemKind.CONFLICT, "first_account", "The first staff account cannot be deleted."
)
"""The first staff account cannot be deleted, disabled or demoted, nor reset or given an address by
other staff."""
LASTING_TOKEN = ProblemType(
    ProblemKind.CONFLICT,
    "lasting_token",
    "This token comes from the platform's settings, and ends when it is changed there.",
)
LAST_OWNER = ProblemType(
    ProblemKind.CONFLICT,
    "last_owner",
    "“{name}” would have no owner. Give it another, or delete it.",
)
ALREADY_MEMBER = ProblemType(
    ProblemKind.CONFLICT,
    "already_member",
    "{email} is a member already, as {role}. Change the role in the list of members.",
)
UNKNOWN_MEMBER = ProblemType(
    ProblemKind.INVALID, "unknown_member", "must be the userId of one of this home's members"
)
"""The id is not that of one of this home's members."""
SANDBOX_HOME = ProblemType(
    ProblemKind.CONFLICT,
    "sandbox_property",
    "This is a developer app's sandbox. Delete the app instead.",
)
APP_IN_USE = ProblemType(
    ProblemKind.CONFLICT,
    "app_in_use",
    "“{name}” still has this app's connector. Remove it there first.",
)

BODY_TOO_LARGE = ProblemType(
    ProblemKind.TOO_LARGE, "body_too_large", "A body may be 1 MiB at most."
)
INVALID_JSON = ProblemType(
    ProblemKind.INVALID, "invalid_json", "The body must be a JSON object: {why}."
)
TOO_DEEP = ProblemType(ProblemKind.INVALID, "too_deep", "JSON may be nested {limit} deep at most.")
RATE_LIMITED = ProblemType(
    ProblemKind.TOO_MANY, "rate_limited", "Too many {what}. Try again in {seconds} s."
)
"""There were too many requests or failed attempts. `Retry-After` says how long to wait."""


class RateLimited(Problem):
    def __init__(self, what: str, wait: timedelta) -> None:
        self.seconds = math.ceil(wait.total_seconds())
        detail = RATE_LIMITED(what=what, seconds=self.seconds).detail
        super().__init__(RATE_LIMITED.kind, RATE_LIMITED.reason, detail)
