"""Runs Uvicorn as one task of a process, without letting it take over signals or logging."""

import resource
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from hearthbeat_chassis.certificate import Certificate
from hearthbeat_chassis.periodic import every
from hearthbeat_gateway.settings import Settings
from hearthbeat_gateway.web.deadlines import TimedConnection
from hearthbeat_streams.runtime import Runtime

_HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
        "object-src 'none'",
    ),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
]
# This is longer than a load balancer keeps an idle connection, so the balancer always closes first.
KEEP_ALIVE_SECONDS = 75
# The usual limit of 1,024 would let idle clients keep out everyone else until their deadlines.
OPEN_FILES = 65_536


@asynccontextmanager
async def serve(app: ASGIApp, settings: Settings, runtime: Runtime) -> AsyncIterator[str]:
    """Serve HTTP and perhaps HTTPS, and yield the HTTP address. Leaving drains the requests.

    Uvicorn's `Server.serve` is not used, because it would take over the process's signals.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS may refuse a number below its hard limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    listen = partial(_listening, app, settings, runtime)
    async with AsyncExitStack() as stack:
        if chain := settings.https_cert:
            certificate = Certificate(chain, settings.https_key or chain)
            runtime.spawn(certificate.keep_current())
            https = listen(settings.https_host, settings.https_port, certificate.context)
            await stack.enter_async_context(https)
        yield await stack.enter_async_context(listen(settings.http_host, settings.http_port, None))


@asynccontextmanager
async def _listening(
    app: ASGIApp,
    settings: Settings,
    runtime: Runtime,
    host: str,
    port: int,
    tls: ssl.SSLContext | None,
) -> AsyncIterator[str]:
    config = uvicorn.Config(
        app,
        http=TimedConnection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        headers=_HEADERS,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=round(settings.drain_seconds),
    )
    config.load()
    config.ssl = tls
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)

    async def tick() -> None:
        # `on_tick` renews the Date header of responses. Uvicorn's own loop wakes ten times as
        # often.
        await server.on_tick(0)
        for connection in server.server_state.connections:
            assert isinstance(connection, TimedConnection)
            connection.end_if_overdue()

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await tick()
        runtime.spawn(every(timedelta(seconds=1), tick))
        await server.startup([listener])
        try:
            yield f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            await server.shutdown()
