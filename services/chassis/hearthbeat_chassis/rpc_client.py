"""Calls to another service: always with the token and a deadline, and failing as a Problem."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, cast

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
    # These take a frozen replica out of the rotation.
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 4000),
    ("grpc.http2.ping_timeout_ms", 4000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_permit_without_calls", 1),
]


class _Calls:
    """Stands in for the channel in a generated stub, and costs less than an interceptor."""

    def __init__(self, channel: grpc.aio.Channel, token: str) -> None:
        self._channel = channel
        self._authorization = f"Bearer {token}"

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Awaitable[Any]]:
        send = self._channel.unary_unary(method, **codecs)
        peer = method.split(".")[1]

        async def call(request: Any, timeout: float = DEADLINE.seconds) -> Any:
            metadata = {"authorization": self._authorization}
            propagate.inject(metadata)
            try:
                return await send(request, timeout=timeout, metadata=tuple(metadata.items()))
            except grpc.aio.AioRpcError as error:
                raise to_problem(error, peer) from error

        return call


@asynccontextmanager
async def dial(target: str, settings: ServiceSettings) -> AsyncIterator[grpc.aio.Channel]:
    """A channel to every replica that `target` resolves to, for a generated stub."""
    if settings.grpc_ca:
        name = settings.grpc_server_name
        override = [("grpc.ssl_target_name_override", name)] if name else []
        trust = grpc.ssl_channel_credentials(settings.grpc_ca.read_bytes())
        channel = grpc.aio.secure_channel(target, trust, [*_OPTIONS, *override])
    else:
        channel = grpc.aio.insecure_channel(target, _OPTIONS)
    async with channel:
        yield cast(grpc.aio.Channel, _Calls(channel, settings.service_token.get_secret_value()))
