"""`hearthbeat up`: a child nats-server, the four services in this process on SQLite, and a hub."""

import asyncio
import gc
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from hearthbeat_chassis import telemetry
from hearthbeat_chassis.certificate import Certificate
from hearthbeat_chassis.settings import STREAM_MEGABYTES
from hearthbeat_cli.client import local_platform
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import (
    children,
    data_folder,
    last_start,
    mqtts,
    nats_server,
    own_home,
    own_hub,
    services,
    upgrade_backup,
)
from hearthbeat_cli.operating.addresses import LOOPBACK, Addresses, Tls, from_here, joined
from hearthbeat_cli.operating.data_folder import DataFolder
from hearthbeat_cli.operating.service_names import LOGGED_PACKAGES, Service
from hearthbeat_cli.operating.staff_api import StaffApi
from hearthbeat_hub import systemd
from hearthbeat_hub.route_options import RouteUrls
from hearthbeat_ingest.broker import config as broker_config

# By default the broker makes no stream unless the disk could hold all of them full, and judges that
# by what is free at each start. The streams are fitted to the disk instead.
_ANY_SIZE = 2**50


@asynccontextmanager
async def running(
    data: Path, addresses: Addresses, routes: RouteUrls, *, demo: bool
) -> AsyncIterator[None]:
    telemetry.configure("hearthbeat", LOGGED_PACKAGES, json_logs=False)
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(data_folder.hold(data))
        addresses.require_free()
        certificate = addresses.tls and load_certificate(addresses.tls)
        upgrade_backup.back_up_first(folder.path)
        mqtt = _plain_mqtt(addresses)
        broker = await stack.enter_async_context(_broker(folder, joined(*mqtt)))
        code = secrets.token_urlsafe(16)
        settings = {**broker, **_settings(folder, addresses), "sign_in_code": code}
        http = await stack.enter_async_context(_services(folder, settings))
        if certificate:
            await stack.enter_async_context(
                mqtts.serving(addresses.host, addresses.mqtt_port, certificate, mqtt)
            )
        if demo:
            from hearthbeat_cli.demo import home

            hints = await stack.enter_async_context(home.running(folder, http, from_here(*mqtt)))
        elif routes:
            hints = await stack.enter_async_context(_hub(folder, routes, http, from_here(*mqtt)))
        elif (folder.path / data_folder.HUB_ID).exists():
            hints = "No route was given, so the home's hub is not running. Add --zigbee2mqtt URL."
        else:
            hints = "Next: sign in, create a home, and add a device or a hub."
        stack.enter_context(
            local_platform.announce(folder.path, f"mqtt://{from_here(*mqtt)}", local_platform.MQTT)
        )
        stack.enter_context(local_platform.announce(folder.path, f"http://{http}"))
        last_start.write(folder.path, routes, addresses.ports_by_option())
        gc.freeze()
        print(_banner(folder, addresses, code, hints), flush=True)
        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        stack.callback(tasks.create_task(systemd.report_alive()).cancel)
        yield


def load_certificate(tls: Tls) -> Certificate:
    try:
        return Certificate(tls.cert, tls.key)
    except OSError as error:
        raise Failure(
            f"Cannot use {tls.cert} with {tls.key} ({error.strerror}). --cert takes a certificate "
            "chain and --key its key, both in PEM and with no passphrase."
        ) from error


def _banner(folder: DataFolder, addresses: Addresses, code: str, hints: str) -> str:
    if os.environ.get("NOTIFY_SOCKET"):
        # systemd's journal is a log, so the link goes to a private file instead.
        folder.write(data_folder.SIGN_IN_LINK, f"{addresses.url}/#code={code}\n")
        return f"Hearthbeat is up at {addresses.url}\n{hints}"
    return (
        f"Hearthbeat is up at {addresses.url}\n\n"
        f"  Sign in    {addresses.url}/#code={code}\n"
        f"  API token  {folder.path / data_folder.ADMIN_TOKEN}\n"
        f"  Devices    {addresses.mqtt_url}\n\n"
        f"{hints}\nCtrl-C stops it."
    )


def _plain_mqtt(addresses: Addresses) -> tuple[str, int]:
    """Where the broker itself listens."""
    if addresses.tls is None:
        return addresses.host, addresses.mqtt_port
    if port := addresses.tls.plain_mqtt_port:
        return addresses.host, port
    return LOOPBACK, children.free_port()


def _settings(folder: DataFolder, addresses: Addresses) -> dict[str, object]:
    settings: dict[str, object] = {
        "service_token": secrets.token_urlsafe(),
        "grpc_bind": f"{LOOPBACK}:0",
        "drain_seconds": 1,
        "mqtt_url": addresses.mqtt_url,
        "http_host": addresses.host,
        "http_port": addresses.port,
        "staff_token": folder.admin_token(),
    }
    # A variable of the same name wins over these.
    defaults = {
        "stream_megabytes": folder.stream_megabytes(STREAM_MEGABYTES),
        "secret_key": folder.secret(data_folder.SECRET_KEY),
        "public_url": addresses.url,
    }
    settings |= {
        name: value
        for name, value in defaults.items()
        if not os.environ.get(f"HEARTHBEAT_{name.upper()}")
    }
    if tls := addresses.tls:
        # Commands on this machine keep a plain port: the certificate is seldom for 127.0.0.1.
        settings |= {"http_host": LOOPBACK, "http_port": 0}
        settings |= {"https_host": addresses.host, "https_port": addresses.port}
        settings |= {"https_cert": tls.cert, "https_key": tls.key}
        if tls.plain_mqtt_port:
            settings["mqtt_plain_url"] = f"mqtt://{addresses.public(tls.plain_mqtt_port)}"
    return settings


@asynccontextmanager
async def _services(folder: DataFolder, settings: dict[str, object]) -> AsyncIterator[str]:
    """Yields the address at which this machine reaches the gateway, without TLS."""
    for service in Service:
        # Import now, since a later import would stall the services already running.
        services.load(service)
    async with AsyncExitStack() as stack:
        for service in Service:
            url = f"sqlite:///{folder.path / service}.db"
            address = await stack.enter_async_context(
                services.start(service, database_url=url, **settings)
            )
            settings = {**settings, f"{service}_address": address}
        yield from_here(str(settings["http_host"]), int(address.rpartition(":")[2]))


@asynccontextmanager
async def _hub(folder: DataFolder, routes: RouteUrls, http: str, mqtt: str) -> AsyncIterator[str]:
    """Yields what to do next."""
    async with StaffApi(f"http://{http}", folder.admin_token()) as api, AsyncExitStack() as stack:
        hub = await own_home.find_or_make_hub(api, folder)
        home = await api.call("GET", f"/properties/{hub['propertyId']}")
        variables = routes.variables() | {"HEARTHBEAT_DATA": str(folder.path / data_folder.HUB)}
        await stack.enter_async_context(own_hub.running(folder, variables, api, hub["id"], mqtt))
        hints = "Things appear as the hub finds them. If none does, run: hearthbeat doctor"
        if home["placeGuessed"]:
            hints += "\nNext: sign in and say where the home is, for sunrise and sunset."
        yield hints


@asynccontextmanager
async def _broker(folder: DataFolder, mqtt_listen: str) -> AsyncIterator[dict[str, str]]:
    """Run the broker and yield the settings that reach it. Each start has new, unsaved secrets."""
    port, seed = children.free_port(), broker_config.new_signing_seed()
    service_password, system_password = secrets.token_hex(), secrets.token_hex()
    config = broker_config.broker_config(
        service_password=service_password,
        system_password=system_password,
        issuer=broker_config.issuer_of(seed),
        listen=f"{LOOPBACK}:{port}",
        mqtt_listen=mqtt_listen,
        store_dir=str(folder.path / data_folder.BROKER),
        store_bytes=_ANY_SIZE,
        server_name="hearthbeat",
    )
    async with nats_server.running("nats-server", folder, config, port):
        yield {
            "nats_url": f"nats://{broker_config.SERVICE_USER}:{service_password}@{LOOPBACK}:{port}",
            "nats_system_url": f"nats://{broker_config.SYSTEM_USER}:{system_password}@{LOOPBACK}:{port}",
            "signing_seed": seed,
        }
