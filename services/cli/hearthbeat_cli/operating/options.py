"""The options that `up` shares with the commands that install it and look after it."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import last_start
from hearthbeat_cli.operating.addresses import (
    LOOPBACK,
    PORTS_BESIDE_ZIGBEE2MQTT,
    USUAL_PORTS,
    Addresses,
    Tls,
)
from hearthbeat_hub.route_options import RouteUrls


def _port(help: str, which: int) -> object:
    usual = (
        f"{USUAL_PORTS[which]}, or {PORTS_BESIDE_ZIGBEE2MQTT[which]} if first started with a route"
    )
    return typer.Option(min=1, max=65535, metavar="PORT", help=help, show_default=usual)


Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        help="The data folder.",
        show_default="~/.local/share/hearthbeat/platform",
        file_okay=False,
    ),
]
Host = Annotated[str, typer.Option(help="Where to listen; 0.0.0.0 for the LAN.")]
Port = Annotated[int | None, _port("For the API and console.", 0)]
MqttPort = Annotated[int | None, _port("The port for devices.", 1)]
Advertise = Annotated[
    str | None, typer.Option(help="The name or address that devices reach this machine by.")
]
Cert = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A PEM certificate chain, for HTTPS and MQTTS."),
]
Key = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Its private key.")]
PlainMqttPort = Annotated[
    int | None,
    typer.Option(
        min=1, max=65535, metavar="PORT", help="Beside --cert, a port for devices without TLS."
    ),
]


def tls(cert: Path | None, key: Path | None, plain_mqtt_port: int | None) -> Tls | None:
    if cert and key:
        # Not resolved: a renewal may point a link at new files.
        return Tls(cert.absolute(), key.absolute(), plain_mqtt_port)
    if cert or key or plain_mqtt_port:
        raise typer.BadParameter("TLS needs both", param_hint="--cert and --key")
    return None


def addresses(
    host: str,
    ports: tuple[int | None, int | None],
    advertise: str | None,
    tls: Tls | None,
    *,
    routes: RouteUrls,
    folder: Path,
) -> Addresses:
    earlier = last_start.read(folder).ports

    def default(which: int, option: str) -> int:
        # Devices and bookmarks know the port, so adding or dropping a route must not move it.
        alone, beside = USUAL_PORTS[which], PORTS_BESIDE_ZIGBEE2MQTT[which]
        if earlier.get(option) in (alone, beside):
            return earlier[option]
        return beside if routes else alone

    port, mqtt_port = ports[0] or default(0, "--port"), ports[1] or default(1, "--mqtt-port")
    _refuse_own_broker(routes, mqtt_port)
    return Addresses(host.strip(), port, mqtt_port, advertise and advertise.strip(), tls)


def _refuse_own_broker(routes: RouteUrls, mqtt_port: int) -> None:
    """Refuse the port of the home's own broker, which would seem free while that is down."""
    for option in ("--zigbee2mqtt", "--mqtt"):
        for url in map(urlsplit, routes.by_option[option]):
            if url.hostname in ("localhost", LOOPBACK) and (url.port or 1883) == mqtt_port:
                raise Failure(
                    f"Port {mqtt_port} cannot be both the broker of {option} and Hearthbeat's own. "
                    f"Give the address of the home's broker, or add: --mqtt-port {mqtt_port + 1}"
                )
