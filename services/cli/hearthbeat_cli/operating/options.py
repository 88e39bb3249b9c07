"""The options that `up` shares with the commands that install it and look after it."""

from pathlib import Path
from typing import Annotated

import typer

from hearthbeat_cli.operating.addresses import (
    PORTS_BESIDE_ZIGBEE2MQTT,
    USUAL_PORTS,
    Addresses,
    Tls,
)


def _port(help: str, which: int) -> object:
    usual = f"{USUAL_PORTS[which]}, or {PORTS_BESIDE_ZIGBEE2MQTT[which]} with a route"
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
MqttPort = Annotated[int | None, _port("For devices.", 1)]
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
    with_hub: bool,
) -> Addresses:
    usual = PORTS_BESIDE_ZIGBEE2MQTT if with_hub else USUAL_PORTS
    port, mqtt_port = (given or default for given, default in zip(ports, usual, strict=True))
    return Addresses(host.strip(), port, mqtt_port, advertise and advertise.strip(), tls)
