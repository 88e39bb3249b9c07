"""`Idempotency-Key` for every create whose service does not keep keys itself.

The first request inserts a row, runs, and stores its answer there, sealed. A repeat reads that
answer, or waits for it. If the first was cut short, only a handler that takes a `Seed` is run
again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json
from sqlalchemy import Row, select
from starlette.responses import Response

from hearthbeat_chassis import times
from hearthbeat_chassis.database import insert
from hearthbeat_chassis.errors import NOT_FOUND, Problem, ProblemKind, ProblemType
from hearthbeat_gateway import access
from hearthbeat_gateway.accounts.credentials import digest
from hearthbeat_gateway.permissions import GRANTS, Need, Role
from hearthbeat_gateway.store import tokens
from hearthbeat_gateway.store.retention import KEY_LIFE
from hearthbeat_gateway.tables import idempotency_keys as keys
from hearthbeat_gateway.web.answer import NO_STORE, HandlerAnswer
from hearthbeat_gateway.web.handler import Call, Handler
from hearthbeat_gateway.web.seed import Seed

# How long a repeat waits for the first request, counted from when that began.
PATIENCE = timedelta(seconds=20)
LOOK_INTERVAL = timedelta(milliseconds=50)

KEY_REUSED = ProblemType(
    ProblemKind.CONFLICT,
    "idempotency_key_reused",
    "This Idempotency-Key came with a different request. Send a new key.",
)
"""This `Idempotency-Key` came before with a different request. Send a new key."""
OUTCOME_UNKNOWN = ProblemType(
    ProblemKind.CONFLICT,
    "outcome_unknown",
    "The first request with this Idempotency-Key was cut short, and may have been carried out. "
    "Look for what it makes, and send a new key if that is not there.",
)


@dataclass(frozen=True)
class KeyedRequest:
    """A request that has an `Idempotency-Key`, as digests made with the gateway's secret key."""

    id: str
    """The digest of the caller, the path and the key."""
    digest: str
    """The digest of `id`, the query and the body."""

    @classmethod
    def of(cls, call: Call[Any], key: str, *sent: BaseModel) -> "KeyedRequest":
        # A dump in JSON mode would mask secrets, and two different secrets would look the same.
        dumps = [it.model_dump() for it in sent]
        content = to_json(dumps, fallback=lambda secret: secret.get_secret_value()).decode()
        match call.caller:
            case access.UserCaller(user=user):
                caller = user.id
            case access.AppCaller(app_id=app_id):
                caller = app_id
            case _:
                caller = content  # Callers who are not signed in differ only in what they send.
        id = call.parts.sealer.digest(caller, call.request.url.path, key)
        return cls(id, call.parts.sealer.digest(id, content))


async def once(
    call: Call[Any],
    handler: Handler,
    keyed: KeyedRequest,
    handle: Callable[[Seed], Awaitable[HandlerAnswer]],
) -> Response:
    """Run `handle` for the first request with this key, and give each repeat the same answer."""
    while True:
        row, is_first = await _take(call, keyed)
        if row.request_digest != keyed.digest:
            raise KEY_REUSED("Idempotency-Key")
        if row.answer is not None:
            if repeated := await _repeat(call, row, handler.status):
                return repeated
            await _forget(call, row)
        elif is_first or ("seed" in handler.types and _is_abandoned(row)):
            return await _run(call, row, handle, is_first=is_first)
        elif _is_abandoned(row):
            raise OUTCOME_UNKNOWN("Idempotency-Key")
        else:
            await asyncio.sleep(LOOK_INTERVAL.total_seconds())


def _is_abandoned(row: Row[Any]) -> bool:
    return bool(row.cut_short or times.now() > row.created_at + PATIENCE)


async def _take(call: Call[Any], keyed: KeyedRequest) -> tuple[Row[Any], bool]:
    """The key's row, and whether this request made it."""
    this, now = keys.c.id == keyed.id, times.now()
    user_id = call.caller.user.id if isinstance(call.caller, access.UserCaller) else None
    while True:
        async with call.database.read() as connection:
            found = (await connection.execute(select(keys).where(this))).first()
        if found and found.created_at > now - KEY_LIFE:
            return found, False
        async with call.database.write() as connection:
            await connection.execute(keys.delete().where(this, keys.c.created_at <= now - KEY_LIFE))
            new = insert(connection, keys).values(
                id=keyed.id, request_digest=keyed.digest, user_id=user_id, created_at=now
            )
            made = (await connection.execute(new.on_conflict_do_nothing().returning(keys))).first()
        if made:
            return made, True


async def _run(
    call: Call[Any],
    row: Row[Any],
    handle: Callable[[Seed], Awaitable[HandlerAnswer]],
    *,
    is_first: bool,
) -> Response:
    sealer = call.parts.sealer
    try:
        answer = await handle(Seed(sealer.digest(row.id, row.created_at.isoformat())))
    except Exception as error:
        with suppress(Problem):
            if is_first and isinstance(error, Problem) and error.kind < ProblemKind.INTERNAL:
                await _forget(call, row)
            else:
                await _note(call, row, cut_short=True)
        raise
    response = answer.response
    kept = to_json([response.media_type, bytes(response.body).decode()]).decode()
    token = answer.text("token")
    # The caller must get the answer, even if it cannot be stored for a repeat.
    with suppress(Problem):
        await _note(
            call,
            row,
            answer=sealer.seal(kept, row.id),
            home_id=call.request.path_params.get("propertyId") or answer.home_id,
            subject_id=answer.text("userId") or answer.text("id") or (token and digest(token)),
        )
    return response


async def _repeat(call: Call[Any], row: Row[Any], status: HTTPStatus) -> Response | None:
    """The stored answer, if the caller may still have it. None for a sign-in that has ended."""
    if (kept := row.answer and call.parts.sealer.open(row.answer, row.id)) in (None, ""):
        raise NOT_FOUND(what="answer any more: what this Idempotency-Key made has been deleted")
    media_type, body = from_json(kept)
    answer = HandlerAnswer(None, Response(body, status, NO_STORE, media_type))
    if call.caller is None and (token := answer.text("token")):
        try:
            await access.identify_user(call.database, f"Bearer {token}", None, times.now())
        except Problem as problem:
            if problem.kind is ProblemKind.UNAVAILABLE:
                raise
            return None
    elif isinstance(call.caller, access.UserCaller) and answer.text("token"):
        await tokens.require_sign_in(call.database, call.caller.token_hash)
    elif isinstance(call.caller, access.UserCaller) and row.home_id:
        authorization = call.request.headers["authorization"]
        caller = await access.identify_user(call.database, authorization, row.home_id, times.now())
        caller.require(call.need if call.need in GRANTS[Role.OWNER] else Need.VIEW, row.home_id)
    return answer.response


async def _note(call: Call[Any], row: Row[Any], **values: object) -> None:
    async with call.database.write() as connection:
        unanswered = keys.update().where(keys.c.id == row.id, keys.c.answer.is_(None))
        await connection.execute(unanswered.values(values))


async def _forget(call: Call[Any], row: Row[Any]) -> None:
    async with call.database.write() as connection:
        await connection.execute(
            keys.delete().where(keys.c.id == row.id, keys.c.created_at == row.created_at)
        )
