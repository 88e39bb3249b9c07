"""`device add` and `device password`: credentials, as the settings that each kind takes."""

import time
from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import urlsplit

from hearthbeat_cli.client import words
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import quoted
from hearthbeat_cli.client.resources import Device, DeviceWithLogin, MqttCredentials, Status
from hearthbeat_cli.client.terminal import Terminal, bold, dim, styled

POLL = timedelta(seconds=0.5)
LONGEST_WLED_HOST = 32

# Firmware that cannot speak MQTT over TLS.
_WITHOUT_TLS = {
    "wled": "WLED has no TLS",
    "tasmota": "Tasmota's stock builds for the ESP8266 have no TLS",
    "esphome": "ESPHome on an ESP8266 has no TLS",
}


def add(
    out: Terminal, home: Home, name: str, kind: str, grace_seconds: int | None, *, wait: bool
) -> Exit:
    if home.device_names.matches(name):
        raise Stop(
            Exit.REFUSED,
            "name_taken",
            f"There is already a device called {quoted(name)}.",
            "To see its settings again, with a new password, use: hearthbeat device password",
        )
    body = {"name": name, "kind": kind, "graceSeconds": grace_seconds}
    device = home.api.send(DeviceWithLogin, "POST", f"{home.path}/devices", body)
    out.data(device)
    out.line("Added ", bold(device.name), " to ", home.details.name, ".")
    assert device.mqtt
    show_settings(out, device.kind, device.mqtt)
    if wait:
        _until_online(out, home, device)
    return Exit.FINE


def new_password(out: Terminal, home: Home, name: str) -> Exit:
    device = home.devices[home.device_names.find(name)]
    credentials = home.api.send(DeviceWithLogin, "POST", f"/devices/{device.id}/credentials")
    out.data(credentials)
    out.line(bold(device.name), " has a new password, and the old one no longer works.")
    assert credentials.mqtt
    show_settings(out, device.kind, credentials.mqtt)
    return Exit.FINE


def remove(out: Terminal, home: Home, name: str, *, yes: bool) -> Exit:
    device = home.devices[home.device_names.find(name)]
    loss = " Routines stop until the home has another hub." * (device.id == home.hub.device_id)
    if out.declined(f"Remove {quoted(device.name)} and its history?{loss}", yes=yes):
        return Exit.DID_NOT_RUN
    home.api.delete(f"/devices/{device.id}")
    out.data({"id": device.id, "removed": True})
    out.line("Removed ", bold(device.name), ".", loss)
    return Exit.FINE


def _until_online(out: Terminal, home: Home, device: Device) -> None:
    out.line()
    out.line(dim("Waiting for it to connect. Ctrl-C stops."))
    while device.status != Status.ONLINE:
        time.sleep(POLL.total_seconds())
        told, device = device.explanation, home.api.get(Device, f"/devices/{device.id}")
        if device.explanation != told:
            out.line(words.verdict(device.status), "  ", device.explanation)


def show_settings(out: Terminal, kind: str, mqtt: MqttCredentials) -> None:
    if kind == "wled" and mqtt.plain_url:
        mqtt = mqtt.model_copy(update={"url": mqtt.plain_url})
    instruction, settings = _settings(kind, mqtt)
    out.line(instruction)
    out.line()
    for line in settings:
        out.line(styled(f"  {line}", "cyan"))
    out.line()
    out.line(dim("The password is shown only now."))
    for caution in _cautions(kind, mqtt):
        out.line(styled(caution, "yellow"))


def _cautions(kind: str, mqtt: MqttCredentials) -> Iterator[str]:
    broker = urlsplit(mqtt.url)
    if kind not in ("hub", "relay") and broker.hostname in ("127.0.0.1", "::1"):
        advice = "hearthbeat up --host 0.0.0.0 --advertise ADDRESS"
        yield f"Only this machine can reach that broker. For others: {advice}"
    if broker.scheme == "mqtts" and (lack := _WITHOUT_TLS.get(kind)):
        if mqtt.plain_url:
            yield f"{lack}. For such a device, leave out the TLS setting and use {mqtt.plain_url}."
        else:
            yield f"{lack}, so such a device cannot connect until the broker has a plain port too."
    if kind == "wled" and len(broker.hostname or "") > LONGEST_WLED_HOST:
        yield (
            f"WLED cuts the broker's name at {LONGEST_WLED_HOST} characters. "
            "Give it a shorter name for the same host, or its IP address."
        )


def _settings(kind: str, mqtt: MqttCredentials) -> tuple[str, list[str]]:
    broker = urlsplit(mqtt.url)
    tls = broker.scheme == "mqtts"
    host, port, prefix = broker.hostname, broker.port or (8883 if tls else 1883), mqtt.topic_prefix
    platform = f"--platform {broker.scheme}://{mqtt.username}:{mqtt.password}@{broker.netloc}"

    def form(**topics: str) -> list[str]:
        fields = {"Broker": host, "Port": f"{port}{' with TLS' * tls}", "Client ID": mqtt.client_id}
        fields |= {"Username": mqtt.username, "Password": mqtt.password, **topics}
        return [f"{label:14}{value}" for label, value in fields.items()]

    match kind:
        case "hub":
            advice = (
                "Run this in the home, with the address of Zigbee2MQTT's broker at the end. "
                "Add --mqtt URL for Wi-Fi devices, or --home-assistant URL:"
            )
            return advice, [
                "hearthbeat hub --data ~/hearthbeat-hub \\",
                f"  {platform} \\",
                "  --zigbee2mqtt mqtt://localhost:1883",
            ]
        case "relay":
            return "Run this on the boards' network, with your own mapping file:", [
                f"hearthbeat relay --mapping boards.json {platform}"
            ]
        case "tasmota":
            return "Paste this into the Console on its web page:", [
                f"Backlog MqttHost {host}; MqttPort {port}; MqttClient {mqtt.client_id}; "
                f"MqttUser {mqtt.username}; MqttPassword {mqtt.password}; "
                f"FullTopic {prefix}/%prefix%/{'; SetOption103 1' * tls}"
            ]
        case "esphome":
            return "Add this to its YAML, and install it:", [
                "mqtt:",
                f'  broker: "{host}"',
                f"  port: {port}",
                f"  client_id: {mqtt.client_id}",
                f"  username: {mqtt.username}",
                f'  password: "{mqtt.password}"',
                f"  topic_prefix: {prefix}",
                "  reboot_timeout: 0s",
                "  discovery: false",
                "  discover_ip: false",
                *["  certificate_authority: !secret mqtt_ca"] * tls,
            ]
        case "shelly":
            return "On its web page, enable MQTT with these, and reboot it:", form(Prefix=prefix)
        case "wled":
            where = "Under Config, Sync Interfaces, enable MQTT with these and no group topic:"
            return where, form(Topic=prefix)
        case _:
            topics = {"Availability": f"{prefix}/availability", "Telemetry": f"{prefix}/telemetry"}
            return "Connect its firmware with MQTT 3.1.1:", form(**topics)
