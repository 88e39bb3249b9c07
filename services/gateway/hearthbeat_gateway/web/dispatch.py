"""The steps of every request: identify the caller, check their right, read what they sent, and call
the handler, with its audit entry and its `Idempotency-Key`.
"""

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
from hearthbeat_gateway.audit.actions import AuditAction, action_of
from hearthbeat_gateway.audit.recorder import recorded
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.web import idempotency, problems, request_parser
from hearthbeat_gateway.web.answer import HandlerAnswer
from hearthbeat_gateway.web.handler import BodyWithHome, Call, GatewayParts, Handler, NoFields
from hearthbeat_gateway.web.seed import Seed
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
    parts: GatewayParts, path: str, methods: Mapping[str, tuple[Handler, Need]], request: Request
) -> Response:
    method = "GET" if request.method == "HEAD" else request.method
    (handler, need), action = methods[method], action_of(f"{method} {path}")
    name, began = f"{request.method} {path}", time.perf_counter()
    with tracer.start_as_current_span(
        name, propagate.extract(request.headers), SpanKind.SERVER
    ) as span:
        try:
            response = await _answer(parts, handler, need, action, request)
        except Problem as problem:
            response = problems.response(request, problem)
        except ClientDisconnect:
            response = Response(status_code=_CLIENT_LEFT)
        except asyncio.CancelledError:
            # Uvicorn cancels a request that outlasts the drain at shutdown, and would log a crash
            # and answer in plain text. The task ends with this answer, so swallowing the
            # cancellation keeps nothing waiting.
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
    parts: GatewayParts, handler: Handler, need: Need, action: AuditAction | None, request: Request
) -> Response:
    ids = {name: id if is_id(id) else "" for name, id in request.path_params.items()}
    caller = await _admit(parts, need, request, ids.get("propertyId"))
    if isinstance(caller, access.AppCaller):
        await parts.app_limits.admit(caller.app_id, times.now())
    elif isinstance(caller, access.PhoneCaller):
        await rate_limits.admit_phone(parts.database, caller.person_id, times.now())
    if "" in ids.values():
        raise NOT_FOUND(what="id: ids have only lower-case letters, digits and underscores")

    sent = await _read(handler, request)
    if isinstance(sent.get("body"), BodyWithHome):
        caller = await _admit(parts, need, request, sent["body"].property_id)

    call = Call(parts, request, need, caller)
    body, key = sent.get("body"), sent.get("idempotency_key")
    keyed = idempotency.KeyedRequest.of(call, key, sent["query"], sent["body"]) if key else None

    async def handle(seed: Seed) -> HandlerAnswer:
        offered = sent | {"seed": seed}
        arguments = {name: value for name, value in offered.items() if name in handler.types}
        return HandlerAnswer.of(await handler.function(call, **arguments), handler.status)

    async def handle_and_record(seed: Seed) -> HandlerAnswer:
        if action is None:
            return await handle(seed)
        honours_key = handler.gateway_keeps_key or "idempotency_key" in handler.types
        digest = keyed.digest if keyed and honours_key else None
        return await recorded(call, action, body or NoFields(), digest, partial(handle, seed))

    if keyed and handler.gateway_keeps_key:
        return await idempotency.once(call, handler, keyed, handle_and_record)
    return (await handle_and_record(Seed())).response


async def _read(handler: Handler, request: Request) -> dict[str, Any]:
    if "raw" in handler.types:
        return {"raw": await request_parser.raw_body(request)}
    return {
        "query": request_parser.document(
            handler.types.get("query", NoFields), request_parser.query(request)
        ),
        "body": request_parser.document(
            handler.types.get("body", NoFields), await request_parser.body(request)
        ),
        "idempotency_key": request_parser.idempotency_key(request),
    }


async def _admit(
    parts: GatewayParts, need: Need, request: Request, home_id: str | None
) -> access.UserCaller | access.AppCaller | access.PhoneCaller | None:
    if need is Need.NOTHING:
        return None
    if need is Need.PHONE:
        return await access.identify_phone(
            parts.database, parts.peers.liveness, request.path_params["secret"]
        )
    authorization = request.headers.get("authorization", "")
    caller = (
        await access.identify_app(parts.database, authorization, home_id)
        if need in (Need.APP, Need.SANDBOX)
        else await access.identify_user(parts.database, authorization, home_id, times.now())
    )
    caller.require(need, home_id)
    return caller
