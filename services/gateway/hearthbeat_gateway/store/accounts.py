"""Users and their sign-ins."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, RowMapping, exc, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database, insert, lock
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.accounts.credentials import Passwords, digest, new_token
from hearthbeat_gateway.accounts.errors import ACCOUNT_DISABLED, FIRST_ACCOUNT_KEPT
from hearthbeat_gateway.documents import Listing, User
from hearthbeat_gateway.errors import (
    BAD_CODE,
    EMAIL_TAKEN,
    LASTING_TOKEN,
    WRONG_CURRENT_PASSWORD,
    WRONG_PASSWORD,
)
from hearthbeat_gateway.settings import Settings
from hearthbeat_gateway.store import links, members, pages
from hearthbeat_gateway.tables import (
    SHOWN_USER,
    audit_entries,
    idempotency_keys,
    sessions,
    sign_in_codes,
    users,
)

FIRST_STAFF_ID = "usr_admin"
SESSION_LIFE = timedelta(days=30)
CODE_LIFE = timedelta(hours=1)
MAX_USER_AGENT_LENGTH = 300


async def ensure_first_staff(
    database: Database, passwords: Passwords, settings: Settings, now: datetime
) -> None:
    """Bring the first staff account, its token and its code in line with the settings."""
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
    """Create an account for staff, whose word counts as confirming its address."""
    new = users.insert().values(
        id=new_id("usr"),
        email=email,
        staff=staff,
        password_hash=password_hash,
        email_confirmed=True,
        made_by_staff=True,
    )
    try:
        async with database.write() as connection:
            return User(**(await connection.execute(new.returning(*SHOWN_USER))).mappings().one())
    except exc.IntegrityError:
        raise EMAIL_TAKEN("email") from None


async def register(
    connection: AsyncConnection, email: str, password_hash: str | None, *, confirmed: bool
) -> str | None:
    """Create the account of someone who signs up. Returns its id, or None for a taken address."""
    new = insert(connection, users).values(
        id=new_id("usr"),
        email=email,
        staff=False,
        password_hash=password_hash,
        email_confirmed=confirmed,
        made_by_staff=False,
    )
    user_id: str | None = await connection.scalar(
        new.on_conflict_do_nothing().returning(users.c.id)
    )
    return user_id


async def confirm(connection: AsyncConnection, user_id: str, email: str) -> bool:
    """Note that the user has proved this address. True if it is theirs and was unconfirmed."""
    unconfirmed = users.update().filter_by(id=user_id, email=email, email_confirmed=False)
    return bool((await connection.execute(unconfirmed.values(email_confirmed=True))).rowcount)


async def note_mentions(
    connection: AsyncConnection, user_id: str, email: str, *where: ColumnElement[bool]
) -> None:
    """Tie audit entries that name this address to the account, so that erasing it finds them."""
    entry = audit_entries.c
    naming = audit_entries.update().where(entry.subject_name == email, *where)
    await connection.execute(
        naming.where(entry.subject_user_id.is_(None)).values(subject_user_id=user_id)
    )


async def hold_enabled(connection: AsyncConnection, user_id: str) -> User:
    """Lock the account until the transaction ends, and refuse a disabled one."""
    if (user := await _hold(connection, user_id)).disabled:
        raise ACCOUNT_DISABLED()
    return user


async def page(database: Database, wanted: Page, search: str = "") -> Listing[User]:
    query = select(*SHOWN_USER)
    if text := search.lower():
        query = query.where(users.c.email.contains(text, autoescape=True) | (users.c.id == text))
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
) -> User:
    """Change what is given, unless the password that was checked has been changed meanwhile.

    A new password ends every sign-in and API token but the one that set it.
    """
    this = users.update().where(users.c.id == user_id)
    try:
        async with database.write() as connection:
            await lock(connection, user_id)
            if await _password_hash(connection, user_id) != checked_hash:
                raise WRONG_CURRENT_PASSWORD("currentPassword")
            if email or password_hash:
                await links.withdraw_resets(connection, user_id)
            if email:
                await note_mentions(connection, user_id, (await _hold(connection, user_id)).email)
                await connection.execute(this.values(email=email, email_confirmed=False))
            if password_hash:
                await connection.execute(this.values(password_hash=password_hash))
                await connection.execute(
                    sessions.delete().where(
                        sessions.c.user_id == user_id,
                        sessions.c.token_hash != keep_token_hash,
                        sessions.c.expires_at.is_not(None),
                    )
                )
                # Otherwise a repeat of that sign-in's request would give its token for the old
                # password.
                kept = idempotency_keys.c.subject_id == keep_token_hash
                await connection.execute(idempotency_keys.delete().where(kept))
            return await _hold(connection, user_id)
    except exc.IntegrityError:
        raise EMAIL_TAKEN("email") from None


async def administer(database: Database, user_id: str, changes: Mapping[str, str | bool]) -> User:
    """Apply staff's changes. Disabling ends every sign-in, API token and reset link."""
    try:
        async with database.write() as connection:
            before = await _hold(connection, user_id)
            after = before.model_copy(update=changes)
            if after == before:
                return before
            if user_id == FIRST_STAFF_ID and (after.disabled or not after.staff):
                raise FIRST_ACCOUNT_KEPT(what="disabled or demoted")
            await connection.execute(users.update().where(users.c.id == user_id).values(**changes))
            if after.email != before.email:
                await note_mentions(connection, user_id, before.email)
            if after.disabled:
                await connection.execute(sessions.delete().where(sessions.c.user_id == user_id))
            # A reset link that was made for a customer must not open the account once it is staff.
            await links.withdraw_resets(connection, user_id)
            await members.recheck_streams(connection, user_id)
            return after
    except exc.IntegrityError:
        raise EMAIL_TAKEN("email") from None


async def get(database: Database, user_id: str) -> User:
    async with database.read() as connection:
        found = await connection.execute(select(*SHOWN_USER).where(users.c.id == user_id))
    if (row := found.mappings().first()) is None:
        raise NOT_FOUND(what="user")
    return User(**row)


async def sign_in(
    database: Database, user_id: str, password_hash: str, now: datetime, user_agent: str = ""
) -> str:
    """Return a new token, unless the password that was checked has been changed meanwhile."""
    async with database.write() as connection:
        await lock(connection, user_id)
        if await _password_hash(connection, user_id) != password_hash:
            raise WRONG_PASSWORD()
        return await open_session(connection, user_id, now, user_agent)


async def redeem(database: Database, code: str, now: datetime, user_agent: str = "") -> str:
    """Use up the sign-in code from the settings, and return a token of the first staff account."""
    async with database.write() as connection:
        spent = await connection.execute(
            sign_in_codes.update()
            .where(sign_in_codes.c.code_hash == digest(code), sign_in_codes.c.expires_at > now)
            .values(expires_at=now - CODE_LIFE)  # This time is in the past by any replica's clock.
        )
        if not spent.rowcount:
            raise BAD_CODE()
        return await open_session(connection, FIRST_STAFF_ID, now, user_agent)


async def open_session(
    connection: AsyncConnection, user_id: str, now: datetime, user_agent: str
) -> str:
    """Every way of signing in ends here, so none lets a disabled account in."""
    await hold_enabled(connection, user_id)
    token = new_token()
    await connection.execute(
        sessions.insert().values(
            token_hash=digest(token),
            user_id=user_id,
            created_at=now,
            expires_at=now + SESSION_LIFE,
            user_agent=user_agent[:MAX_USER_AGENT_LENGTH] or None,
        )
    )
    return token


async def sign_out(database: Database, token_hash: str) -> None:
    async with database.write() as connection:
        this = sessions.delete().where(sessions.c.token_hash == token_hash)
        if None in (await connection.scalars(this.returning(sessions.c.expires_at))).all():
            raise LASTING_TOKEN()


async def _password_hash(connection: AsyncConnection, user_id: str) -> str | None:
    found = await connection.scalars(select(users.c.password_hash).where(users.c.id == user_id))
    hashed: str | None = found.first()
    return hashed


async def _hold(connection: AsyncConnection, user_id: str) -> User:
    await lock(connection, user_id)
    found = await connection.execute(select(*SHOWN_USER).where(users.c.id == user_id))
    if (row := found.mappings().first()) is None:
        raise NOT_FOUND(what="user")
    return User(**row)
