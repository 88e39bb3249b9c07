"""Users and sign-ins."""

from http import HTTPStatus

from pydantic import Field
from starlette.requests import Request

from hearthbeat_chassis import times
from hearthbeat_chassis.errors import INVALID
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts.credentials import Email, NewPassword, Password
from hearthbeat_gateway.accounts.errors import FIRST_ACCOUNT_KEPT
from hearthbeat_gateway.documents import Listing, User
from hearthbeat_gateway.errors import WRONG_CURRENT_PASSWORD, WRONG_PASSWORD
from hearthbeat_gateway.rate_limits import guessing
from hearthbeat_gateway.store import accounts, tokens
from hearthbeat_gateway.web.handler import Call, Handlers, Paged, SearchText
from hearthbeat_model.document import Document

handlers = Handlers()


class NewUser(Document):
    email: Email
    """The account's address."""
    password: NewPassword
    """The account's password."""
    staff: bool = False


class UserPatch(Document):
    email: Email | None = None
    """A new address."""
    password: NewPassword | None = None
    """A new password. It ends your other sign-ins and your API tokens."""
    current_password: Password | None = Field(
        None, description="Needed for either change, if the account has a password."
    )


class StaffPatch(Document):
    disabled: bool | None = Field(None, description="True ends its sign-ins and API tokens.")
    staff: bool | None = Field(None, description="False leaves it only its roles in homes.")
    email: Email | None = Field(None, description="Another address, which counts as confirmed.")
    email_confirmed: bool | None = Field(None, description="You know the address to be theirs.")


class UserSearch(Paged):
    search: SearchText = Field("", description="An id, or part of an address.")


class SignIn(Document):
    email: Email
    """The account's address."""
    password: Password
    """The account's password."""


class SignInLink(Document):
    code: Password
    """The code in the link that `hearthbeat up` prints. It works once, within an hour."""


class Session(Document):
    token: str
    """Send it as `Authorization: Bearer TOKEN`. It lasts 30 days."""


@handlers.add("GET /users")
async def list_users(call: Call[UserCaller], query: UserSearch) -> Listing[User]:
    """List or search the accounts, by address."""
    return await accounts.page(call.database, query.page, query.search)


@handlers.add("POST /users", HTTPStatus.CREATED)
async def create_user(call: Call[UserCaller], body: NewUser) -> User:
    """Create an account."""
    if body.staff:
        await tokens.require_sign_in(call.database, call.caller.token_hash)
    hashed = await call.parts.passwords.hash(body.password)
    return await accounts.create(call.database, body.email, hashed, staff=body.staff)


@handlers.add("PATCH /users/{userId}")
async def administer_user(call: Call[UserCaller], body: StaffPatch) -> User:
    """Disable or enable an account, make or unmake it staff, or correct its address."""
    user_id, changes = call.id("userId"), body.model_dump(by_alias=False, exclude_none=True)
    if body.email or body.email_confirmed:
        if user_id == accounts.FIRST_STAFF_ID != call.caller.user.id:
            raise FIRST_ACCOUNT_KEPT(what="given an address by other staff")
        changes.setdefault("email_confirmed", True)
    if body.staff or "email_confirmed" in changes:
        await guard_staff_account(call, user_id, becomes_staff=bool(body.staff))
    return await accounts.administer(call.database, user_id, changes)


@handlers.add("GET /users/me")
async def get_me(call: Call[UserCaller]) -> User:
    """Read your account."""
    return call.caller.user


@handlers.add("PATCH /users/me")
async def update_me(call: Call[UserCaller], body: UserPatch) -> User:
    """Change your address or password.

    A new password ends your other sign-ins, and your API tokens. An account that has no password
    needs a sign-in from the last 15 minutes.
    """
    user, passwords = call.caller.user, call.parts.passwords
    email = None if body.email == user.email else body.email
    # With no password to ask for, only a recent sign-in shows that this is not a stolen one.
    recent_at = None if user.has_password else times.now()
    await tokens.require_sign_in(call.database, call.caller.token_hash, recent_at=recent_at)
    current = await accounts.password_hash_of(call.database, user.id)
    if current and body.current_password:
        async with guessing(call.database, user.email, client_address(call.request), times.now()):
            if not await passwords.matches(current, body.current_password):
                raise WRONG_CURRENT_PASSWORD("currentPassword")
    elif current and (email or body.password):
        raise INVALID("currentPassword", why="is needed to change your address or your password")
    hashed = await passwords.hash(body.password) if body.password else None
    return await accounts.update(
        call.database,
        user.id,
        checked_hash=current,
        keep_token_hash=call.caller.token_hash,
        email=email,
        password_hash=hashed,
    )


@handlers.add("POST /sessions", HTTPStatus.CREATED)
async def sign_in(call: Call[None], body: SignIn) -> Session:
    """Sign in, for 30 days."""
    async with guessing(call.database, body.email, client_address(call.request), times.now()):
        account = await accounts.find(call.database, body.email)
        hashed = account["password_hash"] if account else None
        if not (await call.parts.passwords.matches(hashed, body.password) and account and hashed):
            raise WRONG_PASSWORD()
    agent = user_agent(call.request)
    token = await accounts.sign_in(call.database, account["id"], hashed, times.now(), agent)
    return Session(token=token)


@handlers.add("POST /sessions/link", HTTPStatus.CREATED)
async def sign_in_by_link(call: Call[None], body: SignInLink) -> Session:
    """Sign in as the first staff account, with the single-use code from the platform's start."""
    async with guessing(call.database, "link", client_address(call.request), times.now()):
        agent = user_agent(call.request)
        return Session(token=await accounts.redeem(call.database, body.code, times.now(), agent))


@handlers.add("DELETE /sessions/current")
async def sign_out(call: Call[UserCaller]) -> None:
    """End this sign-in."""
    await accounts.sign_out(call.database, call.caller.token_hash)


async def guard_staff_account(
    call: Call[UserCaller], user_id: str, *, becomes_staff: bool = False
) -> None:
    """Refuse an API token that would open a way into a staff account. A customer's is allowed."""
    if becomes_staff or (await accounts.get(call.database, user_id)).staff:
        await tokens.require_sign_in(call.database, call.caller.token_hash)


def client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def user_agent(request: Request) -> str:
    return request.headers.get("user-agent", "")
