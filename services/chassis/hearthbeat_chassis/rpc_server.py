"""Builds every gRPC server: a service token, a span and one error mapping around each call."""

import hmac
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from opentelemetry import propagate
from opentelemetry.trace import SpanKind, StatusCode

from hearthbeat_chassis.errors import INTERNAL, Problem, ProblemKind, ProblemType
from hearthbeat_chassis.rpc_status import to_status
from hearthbeat_chassis.settings import ServiceSettings
from hearthbeat_chassis.telemetry import tracer

BAD_TOKEN = ProblemType(
    ProblemKind.UNAUTHENTICATED, "bad_service_token", "Send `authorization: Bearer SERVICE_TOKEN`."
)
_OPTIONS = [
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
    ("grpc.keepalive_permit_without_calls", 1),
    # Clients look the replicas up again only when a connection ends.
    ("grpc.max_connection_age_ms", 60_000),
]

log = logging.getLogger(__name__)


class _Chain(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        handler = await continuation(handler_call_details)
        method = handler_call_details.method
        if handler is None or not method.startswith("/hearthbeat."):
            return handler  # Health and reflection are open, for probes and grpcurl.
        metadata = dict(handler_call_details.invocation_metadata)

        async def call(request: Any, context: grpc.aio.ServicerContext[Any, Any]) -> Any:
            parent = propagate.extract(metadata)
            with tracer.start_as_current_span(method[1:], parent, SpanKind.SERVER) as span:
                try:
                    given = str(metadata.get("authorization", "")).encode()
                    if not hmac.compare_digest(given, self._expected):
                        raise BAD_TOKEN()
                    return await handler.unary_unary(request, context)
                except Problem as raised:
                    problem = raised
                except Exception:
                    log.exception("%s failed", method)
                    problem = INTERNAL()
                span.set_attribute("error.type", problem.reason)
                if problem.kind >= ProblemKind.INTERNAL:
                    span.set_status(StatusCode.ERROR)
            return await context.abort(*to_status(problem))

        return grpc.unary_unary_rpc_method_handler(
            call, handler.request_deserializer, handler.response_serializer
        )


@asynccontextmanager
async def serve(
    settings: ServiceSettings, name: str, register: Callable[[grpc.aio.Server], None]
) -> AsyncIterator[str]:
    """Serve the gRPC service whose full name is `name`, and yield its address.

    On exit, calls in progress get time to finish.
    """
    chain = _Chain(settings.service_token.get_secret_value())
    server = grpc.aio.server(interceptors=[chain], options=_OPTIONS)
    register(server)
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection(
        [name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    if settings.grpc_cert and settings.grpc_key:
        pair = (settings.grpc_key.read_bytes(), settings.grpc_cert.read_bytes())
        port = server.add_secure_port(settings.grpc_bind, grpc.ssl_server_credentials([pair]))
    else:
        port = server.add_insecure_port(settings.grpc_bind)
    async with AsyncExitStack() as stack:
        if settings.health_bind:
            probes = grpc.aio.server(options=_OPTIONS)
            health_pb2_grpc.add_HealthServicer_to_server(checks, probes)
            probes.add_insecure_port(settings.health_bind)
            await probes.start()
            stack.push_async_callback(probes.stop, 0)
        await server.start()
        stack.push_async_callback(server.stop, settings.drain_seconds)
        stack.push_async_callback(checks.enter_graceful_shutdown)
        yield f"{settings.grpc_bind.rpartition(':')[0]}:{port}"
