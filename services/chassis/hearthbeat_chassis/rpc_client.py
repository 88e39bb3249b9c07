"""Calls to another service: always with the token and a deadline, and failing as a Problem."""

import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

import grpc
from opentelemetry import propagate

from hearthbeat_chassis.rpc_status import to_problem
from hearthbeat_chassis.settings import ServiceSettings

DEADLINE = timedelta(seconds=5)
_OPTIONS: list[tuple[str, str | int]] = [
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.max_receive_message_length", 64 * 2**20),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    # The keepalive options take a frozen replica out of the rotation.
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 4000),
    ("grpc.http2.ping_timeout_ms", 4000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_permit_without_calls", 1),
]


_Send = Callable[[grpc.aio.ClientCallDetails, Any], Awaitable[Any]]


class _Stamp(grpc.aio.UnaryUnaryClientInterceptor):
    """Adds the token, the trace, and a deadline if the caller gave none."""

    def __init__(self, token: str) -> None:
        self._authorization = f"Bearer {token}"

    async def intercept_unary_unary(
        self, send: _Send, details: grpc.aio.ClientCallDetails, request: Any
    ) -> Any:
        metadata = {"authorization": self._authorization}
        propagate.inject(metadata)
        stamped = grpc.aio.ClientCallDetails(
            details.method,
            DEADLINE.seconds if details.timeout is None else details.timeout,
            grpc.aio.Metadata(*metadata.items()),
            details.credentials,
            details.wait_for_ready,
        )
        return await send(stamped, request)


class _RaiseProblems(grpc.aio.UnaryUnaryClientInterceptor):
    async def intercept_unary_unary(
        self, send: _Send, details: grpc.aio.ClientCallDetails, request: Any
    ) -> Any:
        call = await send(details, request)
        try:
            await call
        except grpc.aio.AioRpcError as error:
            raise to_problem(error, peer=os.fsdecode(details.method).split(".")[1]) from error
        return call


@asynccontextmanager
async def dial(target: str, settings: ServiceSettings) -> AsyncIterator[grpc.aio.Channel]:
    """A channel to every replica that `target` resolves to, for a generated stub."""
    chain: list[Any] = [_RaiseProblems(), _Stamp(settings.service_token.get_secret_value())]
    if settings.grpc_ca:
        name = settings.grpc_server_name
        override = [("grpc.ssl_target_name_override", name)] if name else []
        trust = grpc.ssl_channel_credentials(settings.grpc_ca.read_bytes())
        channel = grpc.aio.secure_channel(target, trust, [*_OPTIONS, *override], interceptors=chain)
    else:
        channel = grpc.aio.insecure_channel(target, _OPTIONS, interceptors=chain)
    async with channel:
        yield channel
