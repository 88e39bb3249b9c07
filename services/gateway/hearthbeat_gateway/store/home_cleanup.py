"""What the gateway holds of a home in tables that do not go with it."""

from datetime import datetime

from sqlalchemy import literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Instant
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.tables import idempotency_keys, memberships, past_owners
from hearthbeat_gateway.webhooks import queues


async def of_deleted_home(connection: AsyncConnection, home_id: str, now: datetime) -> None:
    """Call while it still has its members. Its audit entries stay until an owner is erased."""
    owners = select(memberships.c.home_id, memberships.c.user_id, literal(now, Instant)).where(
        memberships.c.home_id == home_id, memberships.c.role == Role.OWNER
    )
    await connection.execute(past_owners.insert().from_select(list(past_owners.c), owners))
    # The keys stay, so that a late repeat does not make the home again.
    answers = idempotency_keys.update().where(idempotency_keys.c.home_id == home_id)
    await connection.execute(answers.values(answer=""))
    await queues.erase_home(connection, home_id, now)
