"""How often links may be asked for. Each count is the same whether or not an account exists."""

from datetime import datetime, timedelta

from hearthbeat_chassis.database import Database
from hearthbeat_gateway import rate_limits
from hearthbeat_gateway.documents import User

WINDOW = timedelta(hours=1)
PER_ADDRESS = 5
PER_CLIENT = 30
INVITATIONS_PER_OWNER = 30


async def admit_request(database: Database, email: str, client: str, now: datetime) -> None:
    """Count a request for a password reset or a sign-up, and refuse one that is over a limit."""
    limits = {f"links for {email}": PER_ADDRESS, f"links from {client}": PER_CLIENT}
    await rate_limits.spend(database, limits, WINDOW, "requests for links", now)


async def admit_invitation(database: Database, inviter: User, email: str, now: datetime) -> None:
    if not inviter.staff:
        limits = {
            f"invitations by {inviter.id} for {email}": PER_ADDRESS,
            f"invitations by {inviter.id}": INVITATIONS_PER_OWNER,
        }
        await rate_limits.spend(database, limits, WINDOW, "invitations", now)
