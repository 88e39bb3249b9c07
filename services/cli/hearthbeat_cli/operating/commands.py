"""The commands that run the platform and look after it. Each imports its code when it runs."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import JsonFlag
from hearthbeat_cli.operating import data_folder, options
from hearthbeat_cli.operating.addresses import LOOPBACK
from hearthbeat_cli.operating.service_names import Service
from hearthbeat_hub import route_options
from hearthbeat_hub.command import platform_broker
from hearthbeat_hub.route_options import RouteUrls

service_commands = typer.Typer(help="Keep it running, under systemd.", no_args_is_help=True)

ServiceName = Annotated[Service, typer.Argument(case_sensitive=False, help="The service.")]
HubAlone = Annotated[
    str | None,
    typer.Option(
        "--platform",
        envvar="HEARTHBEAT_PLATFORM",
        metavar="URL",
        help="For a hub alone, its platform's broker: mqtt://ID:PASSWORD@HOST:PORT.",
    ),
]


def up(
    zigbee2mqtt: route_options.Zigbee2Mqtt = None,
    mqtt: route_options.Mqtt = None,
    home_assistant: route_options.HomeAssistant = None,
    data: options.Data = None,
    host: options.Host = LOOPBACK,
    port: options.Port = None,
    mqtt_port: options.MqttPort = None,
    advertise: options.Advertise = None,
    cert: options.Cert = None,
    key: options.Key = None,
    plain_mqtt_port: options.PlainMqttPort = None,
    demo: Annotated[bool, typer.Option("--demo", help="Add a hub and a simulated house.")] = False,
) -> None:
    """Run the whole platform on this machine. With a route, also make your home and run its hub."""
    routes = RouteUrls.given(zigbee2mqtt, mqtt, home_assistant)
    # The variables may be meant for a hub that is started by itself from the same shell.
    if (demo or os.environ.get("HEARTHBEAT_PLATFORM")) and routes.are_from_variables():
        routes = RouteUrls.given(None, None, None)
    if routes and demo:
        raise typer.BadParameter(
            "the demo has its own house, so give no route", param_hint="--demo"
        )
    if routes:
        routes.links()
    tls = options.tls(cert, key, plain_mqtt_port)
    folder, ports = data_folder.chosen(data, demo=demo), (port, mqtt_port)
    addresses = options.addresses(host, ports, advertise, tls, routes=routes, folder=folder)
    # Children are started with exec, so gRPC need not prepare for a fork, or log that it cannot.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    from hearthbeat_cli.operating import embedded, lifetime

    lifetime.run(embedded.running(folder, addresses, routes, demo=demo))


@service_commands.command("install")
def install_service(
    zigbee2mqtt: route_options.Zigbee2Mqtt = None,
    mqtt: route_options.Mqtt = None,
    home_assistant: route_options.HomeAssistant = None,
    platform: HubAlone = None,
    data: options.Data = None,
    host: options.Host = LOOPBACK,
    port: options.Port = None,
    mqtt_port: options.MqttPort = None,
    advertise: options.Advertise = None,
    cert: options.Cert = None,
    key: options.Key = None,
    plain_mqtt_port: options.PlainMqttPort = None,
    output: Annotated[
        Path | None, typer.Option(file_okay=False, help="Only write the files, into this folder.")
    ] = None,
) -> None:
    """Start `up` with these options now and at every boot, or with --platform, a hub alone."""
    from hearthbeat_cli.operating import systemd_service

    routes = RouteUrls.given(zigbee2mqtt, mqtt, home_assistant)
    if routes or platform:
        routes.links()
    tls = options.tls(cert, key, plain_mqtt_port)
    folder, addresses = _folder(data, platform), None
    if platform:
        platform_broker(platform)
        if host != LOOPBACK or port or mqtt_port or advertise or tls:
            raise typer.BadParameter("a hub alone listens on no port", param_hint="--platform")
        unit = systemd_service.for_hub(folder, platform.strip(), routes)
    else:
        ports = port, mqtt_port
        addresses = options.addresses(host, ports, advertise, tls, routes=routes, folder=folder)
        unit = systemd_service.for_platform(folder, addresses, routes)
    if output:
        file = systemd_service.write(unit, output.resolve())
        print(f"Wrote {file}. To start it: sudo systemctl enable --now {file}")
        return
    systemd_service.install(unit, addresses)
    print(f"{unit.name} is running, and starts at every boot. Its log: journalctl -u {unit.name}")
    if addresses:
        print(f"Sign in: {(folder / data_folder.SIGN_IN_LINK).read_text().strip()}")


@service_commands.command("uninstall")
def uninstall_service() -> None:
    """Stop the service and remove its unit. The data stays."""
    from hearthbeat_cli.operating import systemd_service

    removed = systemd_service.uninstall()
    print(f"Removed {' and '.join(removed)}." if removed else "No service is installed.")


def doctor(
    zigbee2mqtt: route_options.Zigbee2Mqtt = None,
    mqtt: route_options.Mqtt = None,
    home_assistant: route_options.HomeAssistant = None,
    platform: HubAlone = None,
    data: options.Data = None,
    json: JsonFlag = False,
) -> None:
    """Check the disk, the clock, the brokers and each route. Exits with 1 on a fault."""
    from hearthbeat_cli.client.terminal import Terminal
    from hearthbeat_cli.operating.doctor import report

    if routes := RouteUrls.given(zigbee2mqtt, mqtt, home_assistant):
        routes.links()
    remote = platform_broker(platform) if platform else None
    folder = _folder(data, platform)
    if not (data or folder.exists()) and (of_hub := _hub_folder()).exists():
        folder = of_hub
    raise typer.Exit(report.show(Terminal(as_json=json), folder, routes, remote))


def _folder(data: Path | None, platform: str | None) -> Path:
    return _hub_folder() if platform and not data else data_folder.chosen(data)


def _hub_folder() -> Path:
    return data_folder.chosen(Path(os.environ.get("HEARTHBEAT_DATA") or data_folder.usual("hub")))


def serve(service: ServiceName) -> None:
    """Run one service, configured by HEARTHBEAT_* variables."""
    from hearthbeat_cli.operating import lifetime, services

    lifetime.run(services.alone(service))


def migrate(service: ServiceName) -> None:
    """Bring one service's database, at HEARTHBEAT_DATABASE_URL, up to date."""
    import asyncio

    from hearthbeat_cli.operating import services

    asyncio.run(services.migrate(service))
    print(f"The {service} database is up to date.")


def backup(
    archive: Annotated[Path, typer.Argument(help="The .zip file to write.", dir_okay=False)],
    data: options.Data = None,
) -> None:
    """Copy the data folder into an archive. The platform may keep running."""
    from hearthbeat_cli.operating import backups

    backups.write(data_folder.chosen(data), archive)
    print(f"Wrote {archive}. It holds the staff token, so keep it private.")


def restore(
    archive: Annotated[Path, typer.Argument(help="A backup.", exists=True, dir_okay=False)],
    data: options.Data = None,
) -> None:
    """Unpack a backup into a new data folder."""
    from hearthbeat_cli.operating import backups

    backups.restore(archive, folder := data_folder.chosen(data))
    print(f"Restored. Start it as before, with: --data {folder}")


COMMANDS = (up, doctor, backup, restore, serve, migrate)
