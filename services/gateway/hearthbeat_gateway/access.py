"""Who is calling (a user, a developer app or a phone), and whether they may make the request."""

import base64
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, case, or_, select

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.liveness.v1.liveness_pb2 import FindPhoneRequest
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import FORBIDDEN, NOT_FOUND
from hearthbeat_gateway.accounts.credentials import digest
from hearthbeat_gateway.documents import Environment, User
from hearthbeat_gateway.errors import BAD_APP_CREDENTIALS, NOT_SIGNED_IN, SANDBOX_ONLY, STAFF_ONLY
from hearthbeat_gateway.permissions import GRANTS, Need, Role
from hearthbeat_gateway.tables import (
    SHOWN_USER,
    app_credentials,
    connectors,
    deleted_homes,
    developer_apps,
    homes,
    memberships,
    sessions,
    users,
)

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

_SIGNED_IN = (
    select(*SHOWN_USER)
    .join_from(sessions, users)
    .where(
        sessions.c.token_hash == bindparam("token_hash"),
        or_(sessions.c.expires_at.is_(None), sessions.c.expires_at > bindparam("now")),
    )
)
# Staff need no roles, and may have created thousands of homes. For them the `case` gives null, so
# the join reads none of those rows.
_THEIRS = memberships.c.user_id == case((~users.c.staff, users.c.id))
_IN_ONE_HOME = (
    _SIGNED_IN.add_columns(homes.c.id.label("home_id"), memberships.c.role)
    .outerjoin(homes, homes.c.id == bindparam("home_id"))
    .outerjoin(memberships, _THEIRS & (memberships.c.home_id == homes.c.id))
)
_EVERYWHERE = (
    _SIGNED_IN.add_columns(
        memberships.c.home_id, memberships.c.role, deleted_homes.c.id.label("deleted")
    )
    .outerjoin(memberships, _THEIRS)
    .outerjoin(deleted_homes, users.c.staff)
)
_APP = (
    select(app_credentials, developer_apps.c.sandbox_home_id, connectors.c.home_id)
    .join_from(app_credentials, developer_apps)
    .outerjoin(
        connectors,
        (connectors.c.developer_app_id == developer_apps.c.id)
        & (connectors.c.home_id == bindparam("home_id")),
    )
    .where(app_credentials.c.app_id == bindparam("app_id"))
)


@dataclass(frozen=True)
class UserCaller:
    """A caller with an account's sign-in or API token."""

    user: User
    token_hash: str
    roles: Mapping[str, Role]
    """The role in the home that the request names or, if it names none, in each of their homes."""
    deleted_home_ids: list[str]

    def scope(self, need: Need) -> Scope:
        """The homes where the user has this right, for another service to check against."""
        if self.user.staff:
            return Scope(everything=True, deleted_property_ids=self.deleted_home_ids)
        return Scope(
            permitted_property_ids=[id for id, role in self.roles.items() if need in GRANTS[role]],
            forbidden_property_ids=[
                id for id, role in self.roles.items() if need not in GRANTS[role]
            ],
        )

    def require(self, need: Need, home_id: str | None) -> None:
        if home_id is not None and home_id not in self.roles:
            raise NOT_FOUND(what="home")
        if self.user.staff:
            return
        if need is Need.STAFF:
            raise STAFF_ONLY()
        if home_id is not None and need not in GRANTS[self.roles[home_id]]:
            raise FORBIDDEN()


@dataclass(frozen=True)
class AppCaller:
    """A caller with a developer app's DEV or LIVE credentials."""

    app_id: str
    developer_app_id: str
    environment: Environment
    reaches: str | None
    """The home that it may use: for DEV its sandbox, and for LIVE the home that the request names,
    if that home has installed the app.
    """

    def require(self, need: Need, home_id: str | None) -> None:
        if home_id not in (None, self.reaches):
            raise NOT_FOUND(what="home")
        if need is Need.SANDBOX and self.environment is not Environment.DEV:
            raise SANDBOX_ONLY()


@dataclass(frozen=True)
class PhoneCaller:
    """A caller that may only report where one person is."""

    secret_hash: str
    person_id: str
    latitude: float
    longitude: float
    """With `latitude`, the position of the home, and not of the phone."""


async def identify_phone(
    database: Database, liveness: "LivenessServiceAsyncStub", secret: str
) -> PhoneCaller:
    """A member's phone is refused from the moment that they lose their role, or are disabled."""
    secret_hash = digest(secret)
    found = await liveness.FindPhone(FindPhoneRequest(phone_hash=secret_hash))
    query = select(homes.c.latitude, homes.c.longitude)
    if found.user_id:
        query = query.select_from(homes.join(memberships).join(users)).where(
            users.c.id == found.user_id, ~users.c.disabled
        )
    async with database.read() as connection:
        home = (await connection.execute(query.where(homes.c.id == found.property_id))).first()
    if home is None:
        raise NOT_FOUND(what="phone address")
    return PhoneCaller(secret_hash, found.person_id, home.latitude, home.longitude)


async def identify_user(
    database: Database, authorization: str, home_id: str | None, now: datetime
) -> UserCaller:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise NOT_SIGNED_IN()
    token_hash = digest(token)
    query = _EVERYWHERE if home_id is None else _IN_ONE_HOME
    values = {"token_hash": token_hash, "now": now, "home_id": home_id}
    async with database.read() as connection:
        rows = (await connection.execute(query, values)).all()
    if not rows:
        raise NOT_SIGNED_IN()
    user = User(**{field: getattr(rows[0], field) for field in User.model_fields})
    roles = {
        row.home_id: Role.OWNER if user.staff else Role(row.role)
        for row in rows
        if row.home_id and (user.staff or row.role)
    }
    deleted = [row.deleted for row in rows if row.deleted] if home_id is None else []
    return UserCaller(user, token_hash, roles, deleted)


async def identify_app(database: Database, authorization: str, home_id: str | None) -> AppCaller:
    scheme, _, encoded = authorization.partition(" ")
    try:
        app_id, _, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        raise BAD_APP_CREDENTIALS() from None
    if scheme.lower() != "basic" or "\x00" in app_id:
        raise BAD_APP_CREDENTIALS()
    async with database.read() as connection:
        values = {"app_id": app_id.strip(), "home_id": home_id}
        row = (await connection.execute(_APP, values)).first()
    if row is None or not hmac.compare_digest(row.secret_hash, digest(secret)):
        raise BAD_APP_CREDENTIALS()
    environment = Environment(row.environment)
    reaches = row.sandbox_home_id if environment is Environment.DEV else row.home_id
    return AppCaller(row.app_id, row.developer_app_id, environment, reaches)
