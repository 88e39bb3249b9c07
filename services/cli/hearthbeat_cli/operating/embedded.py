"""The embedded stack: a child nats-server, and the four services in this process on SQLite."""

import errno
import gc
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from hearthbeat_chassis import telemetry
from hearthbeat_chassis.settings import STREAM_MEGABYTES
from hearthbeat_cli.client import local
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import children, data_folder, nats_server, services
from hearthbeat_cli.operating.data_folder import ADMIN_TOKEN, DataFolder
from hearthbeat_cli.operating.service_names import Service
from hearthbeat_ingest.broker import config as broker_config

_EVERY_INTERFACE = ("0.0.0.0", "::")
# By default the broker makes no stream unless the disk could hold all of them full, and judges that
# by what is free at each start. The streams are fitted to the disk instead.
_ANY_SIZE = 2**50


@dataclass(frozen=True)
class Addresses:
    host: str
    port: int
    mqtt_port: int
    advertise: str | None

    def local(self, port: int) -> str:
        """As this machine reaches it."""
        return _join("127.0.0.1" if self.host in _EVERY_INTERFACE else self.host, port)

    def public(self, port: int) -> str:
        """As devices and browsers reach it."""
        own_name = socket.gethostname() if self.host in _EVERY_INTERFACE else self.host
        return _join(self.advertise or own_name, port)


@asynccontextmanager
async def running(data: Path, addresses: Addresses, *, demo: bool) -> AsyncIterator[None]:
    telemetry.configure("hearthbeat", json_logs=False)
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(data_folder.hold(data))
        _require_free(addresses)
        broker = await stack.enter_async_context(_broker(folder, addresses))
        for service in Service:
            services.load(service)  # Now, since an import would stall the services already running.
        code = secrets.token_urlsafe(16)
        settings: dict[str, object] = {
            **broker,
            "service_token": secrets.token_urlsafe(),
            "grpc_bind": "127.0.0.1:0",
            "drain_seconds": 1,
            **_stream_size(folder),
            "mqtt_url": f"mqtt://{addresses.public(addresses.mqtt_port)}",
            "http_host": addresses.host,
            "http_port": addresses.port,
            "staff_token": folder.admin_token(),
            "sign_in_code": code,
            "secret_key": folder.secret(data_folder.SECRET_KEY),
        }
        for service in Service:
            url = f"sqlite:///{folder.path / service}.db"
            started = services.start(service, database_url=url, **settings)
            settings[f"{service}_address"] = await stack.enter_async_context(started)
        hints = "Next: sign in, create a home, and add a device or a hub."
        if demo:
            from hearthbeat_cli.demo import home

            hints = await stack.enter_async_context(
                home.running(
                    folder, addresses.local(addresses.port), addresses.local(addresses.mqtt_port)
                )
            )
        stack.enter_context(
            local.announce(folder.path, f"http://{addresses.local(addresses.port)}")
        )
        gc.freeze()
        url = f"http://{addresses.public(addresses.port)}"
        print(
            f"Hearthbeat is up at {url}\n\n"
            f"  Sign in    {url}/#code={code}\n"
            f"  API token  {folder.path / ADMIN_TOKEN}\n"
            f"  Devices    mqtt://{addresses.public(addresses.mqtt_port)}\n\n"
            f"{hints}\nCtrl-C stops it.",
            flush=True,
        )
        yield


@asynccontextmanager
async def _broker(folder: DataFolder, addresses: Addresses) -> AsyncIterator[dict[str, str]]:
    """Yields the settings that reach it. Its secrets are new each time, and are not kept."""
    port, seed = children.free_port(), broker_config.new_signing_seed()
    service_password, system_password = secrets.token_hex(), secrets.token_hex()
    config = broker_config.broker_config(
        service_password=service_password,
        system_password=system_password,
        issuer=broker_config.issuer_of(seed),
        listen=f"127.0.0.1:{port}",
        mqtt_listen=_join(addresses.host, addresses.mqtt_port),
        store_dir=str(folder.path / data_folder.BROKER),
        store_bytes=_ANY_SIZE,
        server_name="hearthbeat",
    )
    async with nats_server.running("nats-server", folder, config, port):
        yield {
            "nats_url": f"nats://{broker_config.SERVICE_USER}:{service_password}@127.0.0.1:{port}",
            "nats_system_url": f"nats://{broker_config.SYSTEM_USER}:{system_password}@127.0.0.1:{port}",
            "signing_seed": seed,
        }


def _stream_size(folder: DataFolder) -> dict[str, int]:
    if os.environ.get("HEARTHBEAT_STREAM_MEGABYTES"):
        return {}
    return {"stream_megabytes": folder.stream_megabytes(STREAM_MEGABYTES)}


def _require_free(addresses: Addresses) -> None:
    if addresses.port == addresses.mqtt_port:
        raise Failure("--port and --mqtt-port are the same; change one of them.")
    family = socket.AF_INET6 if ":" in addresses.host else socket.AF_INET
    for option, port in (("--port", addresses.port), ("--mqtt-port", addresses.mqtt_port)):
        try:
            socket.create_server((addresses.host, port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise Failure(
                    f"Port {port} is taken; free it, or choose another with {option}."
                ) from error
            where = _join(addresses.host, port)
            raise Failure(
                f"Cannot listen on {where} ({error.strerror}); check --host and {option}."
            ) from error


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
