"""Users and their sign-ins."""

from datetime import datetime, timedelta

from sqlalchemy import RowMapping, exc, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database, insert, lock
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.credentials import Passwords, digest, new_token
from hearthbeat_gateway.documents import Listing, User
from hearthbeat_gateway.errors import (
    BAD_CODE,
    EMAIL_TAKEN,
    FIRST_ACCOUNT,
    LASTING_TOKEN,
    WRONG_CURRENT_PASSWORD,
    WRONG_PASSWORD,
)
from hearthbeat_gateway.settings import Settings
from hearthbeat_gateway.store import members, pages
from hearthbeat_gateway.tables import SHOWN_USER, sessions, sign_in_codes, users

FIRST_STAFF_ID = "usr_admin"
SESSION_LIFE = timedelta(days=30)
CODE_LIFE = timedelta(hours=1)


async def ensure_first_staff(
    database: Database, passwords: Passwords, settings: Settings, now: datetime
) -> None:
    password = settings.staff_password
    hashed = await passwords.hash(password.get_secret_value()) if password else None
    async with database.write() as connection:
        await lock(connection, FIRST_STAFF_ID)
        account = insert(connection, users).values(
            id=FIRST_STAFF_ID, email=settings.staff_email, password_hash=hashed, staff=True
        )
        await connection.execute(
            account.on_conflict_do_update(
                index_elements=[users.c.id],
                set_={"password_hash": hashed},
                where=users.c.password_hash.is_(None),
            )
        )
        await connection.execute(sessions.delete().where(sessions.c.expires_at.is_(None)))
        if settings.staff_token:
            token_hash = digest(settings.staff_token.get_secret_value())
            lasting = insert(connection, sessions).values(
                token_hash=token_hash, user_id=FIRST_STAFF_ID
            )
            await connection.execute(lasting.on_conflict_do_nothing())
        if settings.sign_in_code:
            code = insert(connection, sign_in_codes).values(
                code_hash=digest(settings.sign_in_code.get_secret_value()),
                expires_at=now + CODE_LIFE,
            )
            await connection.execute(code.on_conflict_do_nothing())


async def create(database: Database, email: str, password_hash: str, *, staff: bool) -> User:
    user = User(id=new_id("usr"), email=email, staff=staff, has_password=True)
    try:
        async with database.write() as connection:
            await connection.execute(
                users.insert().values(
                    id=user.id, email=email, staff=staff, password_hash=password_hash
                )
            )
    except exc.IntegrityError:
        raise EMAIL_TAKEN("email") from None
    return user


async def page(database: Database, wanted: Page) -> Listing[User]:
    query = select(*SHOWN_USER)
    rows, token = await pages.fetch(database, query, wanted, users.c.email)
    return Listing(items=[User(**row) for row in rows], next_page_token=token)


async def find(database: Database, email: str) -> RowMapping | None:
    async with database.read() as connection:
        found = await connection.execute(select(users).where(users.c.email == email))
    return found.mappings().first()


async def password_hash_of(database: Database, user_id: str) -> str | None:
    async with database.read() as connection:
        return await _password_hash(connection, user_id)


async def update(
    database: Database,
    user_id: str,
    *,
    checked_hash: str | None,
    keep_token_hash: str,
    email: str | None,
    password_hash: str | None,
) -> None:
    """Change what is given, unless the password that was checked has been changed meanwhile.

    A new password ends every sign-in but the one that set it.
    """
    this = users.update().where(users.c.id == user_id)
    try:
        async with database.write() as connection:
            await lock(connection, user_id)
            if await _password_hash(connection, user_id) != checked_hash:
                raise WRONG_CURRENT_PASSWORD("currentPassword")
            if email:
                await connection.execute(this.values(email=email))
            if password_hash:
                await connection.execute(this.values(password_hash=password_hash))
                await connection.execute(
                    sessions.delete().where(
                        sessions.c.user_id == user_id,
                        sessions.c.token_hash != keep_token_hash,
                        sessions.c.expires_at.is_not(None),
                    )
                )
    except exc.IntegrityError:
        raise EMAIL_TAKEN("email") from None


async def delete(database: Database, user_id: str) -> None:
    if user_id == FIRST_STAFF_ID:
        raise FIRST_ACCOUNT()
    async with database.write() as connection:
        await members.release(connection, user_id)
        await connection.execute(users.delete().where(users.c.id == user_id))


async def sign_in(database: Database, user_id: str, password_hash: str, now: datetime) -> str:
    """A token, unless the password that was checked has been changed meanwhile."""
    async with database.write() as connection:
        await lock(connection, user_id)
        if await _password_hash(connection, user_id) != password_hash:
            raise WRONG_PASSWORD()
        return await _open_session(connection, user_id, now)


async def redeem(database: Database, code: str, now: datetime) -> str:
    async with database.write() as connection:
        spent = await connection.execute(
            sign_in_codes.update()
            .where(sign_in_codes.c.code_hash == digest(code), sign_in_codes.c.expires_at > now)
            .values(expires_at=now - CODE_LIFE)  # Past by any replica's clock.
        )
        if not spent.rowcount:
            raise BAD_CODE()
        return await _open_session(connection, FIRST_STAFF_ID, now)


async def sign_out(database: Database, token_hash: str) -> None:
    async with database.write() as connection:
        this = sessions.delete().where(sessions.c.token_hash == token_hash)
        if None in (await connection.scalars(this.returning(sessions.c.expires_at))).all():
            raise LASTING_TOKEN()


async def _password_hash(connection: AsyncConnection, user_id: str) -> str | None:
    found = await connection.scalars(select(users.c.password_hash).where(users.c.id == user_id))
    hashed: str | None = found.first()
    return hashed


async def _open_session(connection: AsyncConnection, user_id: str, now: datetime) -> str:
    token = new_token()
    await connection.execute(
        sessions.insert().values(
            token_hash=digest(token), user_id=user_id, expires_at=now + SESSION_LIFE
        )
    )
    return token
