"""The notification targets that members set for themselves. Their URLs are stored sealed."""

from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import ColumnElement, select

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.accounts.errors import TOO_MANY
from hearthbeat_gateway.sealer import Sealer
from hearthbeat_gateway.store import homes
from hearthbeat_gateway.tables import memberships, targets
from hearthbeat_model.document import Document

MAX_OWN_TARGETS = 5


class OwnTarget(Document):
    id: str
    service: str = Field(description="The URL's scheme. The rest is a secret, and is not shown.")
    failing: bool = Field(description="Its latest delivery failed.")


async def of(database: Database, sealer: Sealer, home_id: str, user_id: str) -> Sequence[OwnTarget]:
    query = select(targets).where(_theirs(home_id, user_id)).order_by(targets.c.position)
    async with database.read() as connection:
        rows = await connection.execute(query)
    return [_shown(row.id, sealer.open(row.url, row.id), failing=row.failing) for row in rows]


async def add(
    database: Database, sealer: Sealer, home_id: str, user_id: str, url: str
) -> OwnTarget:
    """Add a target for the member. A URL that they already have is not added twice."""
    role = select(memberships.c.role).filter_by(home_id=home_id, user_id=user_id)
    async with database.write() as connection:
        await homes.hold(connection, home_id)
        if not await connection.scalar(role):
            raise NOT_FOUND(what="member: only a home's members get its notifications")
        rows = (await connection.execute(select(targets).where(_theirs(home_id, user_id)))).all()
        for row in rows:
            if sealer.open(row.url, row.id) == url:
                return _shown(row.id, url, failing=row.failing)
        if len(rows) >= MAX_OWN_TARGETS:
            raise TOO_MANY(limit=MAX_OWN_TARGETS, what="targets of your own in a home")
        id = new_id("tgt")
        await connection.execute(
            targets.insert().values(
                id=id,
                home_id=home_id,
                position=max((row.position for row in rows), default=0) + 1,
                url=sealer.seal(url, id),
                failing=False,
                user_id=user_id,
                self_set=True,
            )
        )
    return _shown(id, url, failing=False)


async def remove(database: Database, home_id: str, user_id: str, target_id: str) -> None:
    this = targets.delete().where(_theirs(home_id, user_id), targets.c.id == target_id)
    async with database.write() as connection:
        if not (await connection.execute(this)).rowcount:
            raise NOT_FOUND(what="notification target")


def _theirs(home_id: str, user_id: str) -> ColumnElement[bool]:
    return (targets.c.home_id == home_id) & (targets.c.user_id == user_id) & targets.c.self_set


def _shown(id: str, url: str | None, *, failing: bool) -> OwnTarget:
    """`url` is None if the key that sealed it is gone."""
    service = url.partition("://")[0].lower() if url else "unknown"
    return OwnTarget(id=id, service=service, failing=failing or url is None)
