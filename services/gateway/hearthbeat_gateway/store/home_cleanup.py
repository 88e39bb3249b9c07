"""Clears a deleted home from the tables that no foreign key cascades to."""

from datetime import datetime

from sqlalchemy import literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Instant
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.tables import idempotency_keys, memberships, past_owners
from hearthbeat_gateway.webhooks import queues


async def of_deleted_home(connection: AsyncConnection, home_id: str, now: datetime) -> None:
    """Call this while the home still has its members.

    The home's audit entries stay until one of its owners is erased, so the owners are noted.
    """
    owners = select(memberships.c.home_id, memberships.c.user_id, literal(now, Instant)).where(
        memberships.c.home_id == home_id, memberships.c.role == Role.OWNER
    )
    await connection.execute(past_owners.insert().from_select(list(past_owners.c), owners))
    # Idempotency keys lose their answers but stay, so a late repeat does not make the home again.
    answers = idempotency_keys.update().where(idempotency_keys.c.home_id == home_id)
    await connection.execute(answers.values(answer=""))
    await queues.erase_home(connection, home_id, now)
