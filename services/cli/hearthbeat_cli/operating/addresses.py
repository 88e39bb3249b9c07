"""Where `hearthbeat up` listens, and what to say when it cannot."""

import errno
import socket
from dataclasses import dataclass
from pathlib import Path

from hearthbeat_cli.failure import Failure

LOOPBACK = "127.0.0.1"
USUAL_PORTS = (8080, 1883)
# Zigbee2MQTT's web page and its broker have the usual ones, even if they have not started yet.
PORTS_BESIDE_ZIGBEE2MQTT = (8090, 1884)
_EVERY_INTERFACE = ("0.0.0.0", "::")
_USUAL_HOLDERS = {8080: "Zigbee2MQTT's web page", 1883: "Mosquitto"}
_PORTS_TRIED = 50


@dataclass(frozen=True)
class Tls:
    cert: Path
    key: Path
    plain_mqtt_port: int | None
    """An extra port without TLS, for firmware that has none."""


@dataclass(frozen=True)
class Addresses:
    host: str
    port: int
    mqtt_port: int
    advertise: str | None = None
    tls: Tls | None = None

    @property
    def url(self) -> str:
        return f"http{'s' if self.tls else ''}://{self.public(self.port)}"

    @property
    def mqtt_url(self) -> str:
        return f"mqtt{'s' if self.tls else ''}://{self.public(self.mqtt_port)}"

    def public(self, port: int) -> str:
        """The host and port by which devices and browsers reach this machine."""
        own_name = socket.gethostname() if self.host in _EVERY_INTERFACE else self.host
        return joined(self.advertise or own_name, port)

    def ports_by_option(self) -> dict[str, int]:
        ports = {"--port": self.port, "--mqtt-port": self.mqtt_port}
        if self.tls and self.tls.plain_mqtt_port:
            ports["--plain-mqtt-port"] = self.tls.plain_mqtt_port
        return ports

    def require_free(self) -> None:
        ports = self.ports_by_option()
        if len(set(ports.values())) < len(ports):
            raise Failure(f"{' and '.join(ports)} must differ; change one of them.")
        for option, port in ports.items():
            if (error := self._cannot_listen(port)) is None:
                continue
            if error.errno != errno.EADDRINUSE:
                where = joined(self.host, port)
                raise Failure(
                    f"Cannot listen on {where} ({error.strerror}); check --host and {option}."
                )
            holder = f", probably by {_USUAL_HOLDERS[port]}" if port in _USUAL_HOLDERS else ""
            others = (
                it for it in range(port + 1, 2**16)[:_PORTS_TRIED] if it not in ports.values()
            )
            free = next((it for it in others if not self._cannot_listen(it)), "PORT")
            raise Failure(f"Port {port} is taken{holder}; free it, or add: {option} {free}")

    def _cannot_listen(self, port: int) -> OSError | None:
        try:
            socket.create_server((self.host, port), family=family_of(self.host)).close()
        except OSError as error:
            return error
        return None


def from_here(host: str, port: int) -> str:
    """The address by which this machine reaches a server that listens on `host` and `port`."""
    return joined({"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host), port)


def joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
