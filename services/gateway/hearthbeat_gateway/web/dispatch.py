"""The way of every request: who is it, may they, what did they send, and the answer."""

import asyncio
import logging
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from opentelemetry import metrics, propagate
from opentelemetry.trace import SpanKind, StatusCode
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from hearthbeat_chassis import times
from hearthbeat_chassis.errors import INTERNAL, NOT_FOUND, Problem, ProblemKind, ProblemType
from hearthbeat_chassis.telemetry import tracer
from hearthbeat_gateway import access, rate_limits
from hearthbeat_gateway.audit.actions import Action, action_of
from hearthbeat_gateway.audit.recording import recorded
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.seed import Seed
from hearthbeat_gateway.web import idempotency, problems, reading
from hearthbeat_gateway.web.answer import Answer
from hearthbeat_gateway.web.route import Call, InProperty, Nothing, Parts, Route
from hearthbeat_model.document import is_id

_CLIENT_LEFT = 499
_STOPPING = ProblemType(
    ProblemKind.UNAVAILABLE,
    "unavailable",
    "The platform stopped before it could answer. The request may have been carried out.",
)

log = logging.getLogger(__name__)
_durations = metrics.get_meter(__name__).create_histogram(
    "http.server.request.duration",
    "s",
    "How long requests take, by `http.route`, `http.request.method` and"
    " `http.response.status_code`.",
    explicit_bucket_boundaries_advisory=[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30],
)


async def dispatch(
    parts: Parts, path: str, methods: Mapping[str, tuple[Route, Need]], request: Request
) -> Response:
    method = "GET" if request.method == "HEAD" else request.method
    (route, need), action = methods[method], action_of(f"{method} {path}")
    name, began = f"{request.method} {path}", time.perf_counter()
    with tracer.start_as_current_span(
        name, propagate.extract(request.headers), SpanKind.SERVER
    ) as span:
        try:
            response = await _answer(parts, route, need, action, request)
        except Problem as problem:
            response = problems.response(request, problem)
        except ClientDisconnect:
            response = Response(status_code=_CLIENT_LEFT)
        except asyncio.CancelledError:
            # Uvicorn cancels what outlasts the drain, and would log that as a crash and answer in
            # plain text. The task ends with this answer, so nothing is kept waiting.
            response = problems.response(request, _STOPPING())
        except Exception:
            log.exception("%s failed", name)
            response = problems.response(request, INTERNAL())
        labels: dict[str, str | int] = {
            "http.request.method": request.method,
            "http.route": path,
            "http.response.status_code": response.status_code,
        }
        span.set_attributes(labels)
        if response.status_code >= ProblemKind.INTERNAL:
            span.set_status(StatusCode.ERROR)
    _durations.record(time.perf_counter() - began, labels)
    return response


async def _answer(
    parts: Parts, route: Route, need: Need, action: Action | None, request: Request
) -> Response:
    ids = {name: id if is_id(id) else "" for name, id in request.path_params.items()}
    caller = await _admit(parts, need, request, ids.get("propertyId"))
    if isinstance(caller, access.App):
        await parts.app_limits.admit(caller.app_id, times.now())
    elif isinstance(caller, access.Phone):
        await rate_limits.admit_phone(parts.database, caller.person_id, times.now())
    if "" in ids.values():
        raise NOT_FOUND(what="id: ids have only lower-case letters, digits and underscores")

    sent = await _read(route, request)
    if isinstance(sent.get("body"), InProperty):
        caller = await _admit(parts, need, request, sent["body"].property_id)

    call = Call(parts, request, need, caller)
    body, key = sent.get("body"), sent.get("idempotency_key")
    keyed = idempotency.Keyed.of(call, key, sent["query"], sent["body"]) if key else None

    async def handle(seed: Seed) -> Answer:
        offered = sent | {"seed": seed}
        arguments = {name: value for name, value in offered.items() if name in route.types}
        return Answer.of(await route.handler(call, **arguments), route.status)

    async def handle_and_record(seed: Seed) -> Answer:
        if action is None:
            return await handle(seed)
        honours_key = route.gateway_keeps_key or "idempotency_key" in route.types
        digest = keyed.digest if keyed and honours_key else None
        return await recorded(call, action, body or Nothing(), digest, partial(handle, seed))

    if keyed and route.gateway_keeps_key:
        return await idempotency.once(call, route, keyed, handle_and_record)
    return (await handle_and_record(Seed())).response


async def _read(route: Route, request: Request) -> dict[str, Any]:
    if "raw" in route.types:
        return {"raw": await reading.raw_body(request)}
    return {
        "query": reading.document(route.types.get("query", Nothing), reading.query(request)),
        "body": reading.document(route.types.get("body", Nothing), await reading.body(request)),
        "idempotency_key": reading.idempotency_key(request),
    }


async def _admit(
    parts: Parts, need: Need, request: Request, home_id: str | None
) -> access.Person | access.App | access.Phone | None:
    if need is Need.NOTHING:
        return None
    if need is Need.PHONE:
        return await access.phone(
            parts.database, parts.peers.liveness, request.path_params["secret"]
        )
    authorization = request.headers.get("authorization", "")
    caller = (
        await access.app(parts.database, authorization, home_id)
        if need in (Need.APP, Need.SANDBOX)
        else await access.person(parts.database, authorization, home_id, times.now())
    )
    caller.require(need, home_id)
    return caller
