"""The errors of signing in and up, of one-time links, and of a user's own tokens and targets."""

from hearthbeat_chassis.errors import ProblemKind, ProblemType

# Neither of these two is a 401, which would tell a client that its own token has ended.
BAD_LINK = ProblemType(
    ProblemKind.CONFLICT, "bad_link", "This link is wrong, used or too old. Ask for a new one."
)
PROVIDER_REFUSED = ProblemType(
    ProblemKind.FORBIDDEN, "provider_refused", "The sign-in did not succeed: {why}. Start again."
)

ACCOUNT_DISABLED = ProblemType(
    ProblemKind.FORBIDDEN, "account_disabled", "This account is disabled. Staff can enable it."
)
SIGN_IN_NEEDED = ProblemType(
    ProblemKind.FORBIDDEN, "sign_in_needed", "{why} Sign in, and try again."
)
"""An API token may not do this, or it needs a sign-in from the last 15 minutes."""
NOT_INVITED = ProblemType(
    ProblemKind.FORBIDDEN, "not_invited", "This invitation is for {email}. Sign in to that account."
)

SIGN_UP_OFF = ProblemType(
    ProblemKind.CONFLICT,
    "sign_up_off",
    "New accounts are by invitation here. Ask a home's owner, or staff.",
)
NO_PROVIDER = ProblemType(
    ProblemKind.CONFLICT, "no_provider", "No OpenID Connect provider is set up on this platform."
)
ADDRESS_IN_USE = ProblemType(
    ProblemKind.CONFLICT,
    "email_taken",
    "An account has this address already. {advice} If it is not yours, tell staff.",
)
IDENTITY_TAKEN = ProblemType(
    ProblemKind.CONFLICT,
    "identity_taken",
    "That sign-in at the provider belongs to another account.",
)
PASSWORD_NEEDED = ProblemType(
    ProblemKind.CONFLICT, "password_needed", "Set a password first, or you could not sign in again."
)
EMAIL_UNCONFIRMED = ProblemType(
    ProblemKind.CONFLICT,
    "email_unconfirmed",
    "Nobody has confirmed that {email} belongs to the account that gives it. Invite them instead.",
)
FIRST_ACCOUNT_KEPT = ProblemType(
    ProblemKind.CONFLICT, "first_account", "The first staff account cannot be {what}."
)
TOO_MANY = ProblemType(
    ProblemKind.CONFLICT, "too_many", "There may be {limit} {what} at most. Remove one first."
)

SERVICE_NOT_ALLOWED = ProblemType(ProblemKind.INVALID, "service_not_allowed", "{why}")
"""The operator does not let members send their notifications to that service."""

MAIL_FAILED = ProblemType(
    ProblemKind.UNAVAILABLE,
    "mail_failed",
    "The mail server did not take the message, so nothing was done. Check the address, or try "
    "again later.",
)
