"""Checks that connect to a broker or to Home Assistant. They only listen, and publish nothing."""

import asyncio
import json
import os
import secrets
import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

import httpx
from paho.mqtt import client as paho
from websockets.exceptions import WebSocketException

from hearthbeat_cli.operating.doctor.finding import Finding, fault, ok, unknown, warning
from hearthbeat_hub.discovery.driver import USUAL_PREFIX
from hearthbeat_hub.home_assistant.link import TOKEN_VARIABLE
from hearthbeat_hub.home_assistant.websocket import TokenRefused, signed_in, web_address
from hearthbeat_hub.route_options import RouteUrls
from hearthbeat_hub.zigbee.link import USUAL_BASE
from hearthbeat_mqtt import client as mqtt

ANSWER_TIME = timedelta(seconds=5)
# A broker sends retained messages at once, so this is only waited out when there are none.
RETAINED_TIME = timedelta(seconds=2)
_CHECK_ADDRESS = "Check the host and the port, and that it is running."

Retained = dict[str, bytes]


class _Refused(Exception):
    """The broker answered, and did not let us in."""


def routes(urls: RouteUrls) -> Iterator[Finding]:
    for url in urls.by_option["--zigbee2mqtt"]:
        yield _through("Zigbee2MQTT", mqtt.Broker.parse(url), _zigbee2mqtt)
    for url in urls.by_option["--mqtt"]:
        yield _through("MQTT", mqtt.Broker.parse(url), _announcements)
    for url in urls.by_option["--home-assistant"]:
        yield asyncio.run(_home_assistant(web_address(url)))


def remembered_routes(urls: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """Check the last start's routes. No secret is kept, so sign-ins are not tested."""
    for option, check, look in (
        ("--zigbee2mqtt", "Zigbee2MQTT", _zigbee2mqtt),
        ("--mqtt", "MQTT", _announcements),
    ):
        for broker in map(mqtt.Broker.parse, urls.get(option, ())):
            how = partial(_answers, option) if broker.username else look
            yield _through(check, replace(broker, username=None), how)
    for url in urls.get("--home-assistant", ()):
        yield asyncio.run(_home_assistant_answers(url))


def _answers(option: str, check: str, broker: mqtt.Broker) -> Finding:
    with suppress(_Refused):
        _retained(broker, [], lambda _: True)
    advice = f"To check its password and topics too, add {option} with the whole URL."
    return unknown(check, f"{broker} answers.", advice)


async def _home_assistant_answers(url: str) -> Finding:
    """Check that Home Assistant answers, with no token: a wrong one may get this address banned."""
    check = "Home Assistant"
    try:
        async with httpx.AsyncClient(timeout=ANSWER_TIME.seconds) as client:
            await client.get(url)
    except httpx.HTTPError as error:
        return fault(check, f"No answer from {url} ({error}).", _CHECK_ADDRESS)
    advice = f"To check its token too, set {TOKEN_VARIABLE} and add --home-assistant {url}"
    return unknown(check, f"{url} answers.", advice)


def platform(broker: mqtt.Broker) -> Finding:
    """Check the platform's broker anonymously, since signing in as the hub would cut it off."""

    def knock(check: str, nameless: mqtt.Broker) -> Finding:
        try:
            _retained(nameless, [], lambda _: True)
        except _Refused:
            return ok(check, f"{nameless} answers.")
        found = f"{nameless} lets anyone in, so it is not Hearthbeat's."
        return fault(check, found, "Use the address that `hearthbeat device password` shows.")

    return _through("Platform's broker", replace(broker, username=None, password=None), knock)


def _through(
    check: str, broker: mqtt.Broker, look: Callable[[str, mqtt.Broker], Finding]
) -> Finding:
    try:
        return look(check, broker)
    except _Refused as refusal:
        advice = "Give a user that it knows, as in mqtt://USER:PASSWORD@HOST:PORT"
        return fault(check, f"{broker} refused the sign-in ({refusal}).", advice)
    except ssl.SSLCertVerificationError as error:
        advice = "Use the name in its certificate. For a private CA, set SSL_CERT_FILE."
        return fault(check, f"{broker} is not trusted ({error.verify_message}).", advice)
    except OSError as error:
        return fault(check, f"No answer from {broker} ({error.strerror or error}).", _CHECK_ADDRESS)


def _zigbee2mqtt(check: str, broker: mqtt.Broker) -> Finding:
    base = broker.path or USUAL_BASE
    state, devices = f"{base}/bridge/state", f"{base}/bridge/devices"
    topics = [state, devices, "+/bridge/state", "+/+/bridge/state"]
    seen = _retained(broker, topics, lambda seen: {state, devices} <= seen.keys())
    if state not in seen:
        others = [it.removesuffix("/bridge/state") for it in seen if it.endswith("/bridge/state")]
        advice = "Start it, or end the URL with its base topic: mqtt://HOST:PORT/BASE"
        if others:
            advice = f"It uses another base topic. End the URL with /{others[0]}"
        return fault(check, f"{broker} answers, but has no Zigbee2MQTT under {base}.", advice)
    if b"online" not in seen[state]:
        return fault(check, f"On {broker} it is offline.", "Start it, or read its log.")
    try:
        count = sum(it["type"] != "Coordinator" for it in json.loads(seen[devices]))
    except (ValueError, LookupError, TypeError):
        advice = "Restart Zigbee2MQTT, with force_disable_retain off."
        return fault(check, f"On {broker} it is online, but lists no devices.", advice)
    return ok(check, f"On {broker} it is online, with {count} device{'s' * (count != 1)}.")


def _announcements(check: str, broker: mqtt.Broker) -> Finding:
    prefix = broker.path or USUAL_PREFIX
    topics = [f"{prefix}/+/+/config", f"{prefix}/+/+/+/config", "tasmota/discovery/#", "+/online"]
    if _retained(broker, topics, bool):
        return ok(check, f"Devices announce themselves on {broker}.")
    advice = "Turn on discovery in each device, or end the URL with its prefix."
    return warning(check, f"{broker} answers, but holds no device's announcement.", advice)


async def _home_assistant(url: str) -> Finding:
    check = "Home Assistant"
    try:
        async with signed_in(url, os.environ[TOKEN_VARIABLE].strip()):
            return ok(check, f"{url} accepts the token.")
    except TokenRefused:
        advice = f"Make a long-lived access token in your profile there, for {TOKEN_VARIABLE}."
        return fault(check, f"{url} refused the token.", advice)
    except (OSError, WebSocketException) as error:
        return fault(check, f"No answer from {url} ({error}).", _CHECK_ADDRESS)


def _retained(
    broker: mqtt.Broker, topics: Sequence[str], enough: Callable[[Retained], bool]
) -> Retained:
    seen: Retained = {}
    answers: list[object] = []
    session = mqtt.dial(broker, f"hearthbeat-doctor-{secrets.token_hex(2)}")
    session.on_connect = lambda _client, _data, _flags, answer, _more: answers.append(answer)
    session.on_message = lambda _client, _data, it: seen.update({it.topic: bytes(it.payload)})
    try:
        _until(session, ANSWER_TIME, lambda: bool(answers))
        if not answers:
            raise ConnectionError("it does not speak MQTT there, or differs about TLS")
        if not session.is_connected():
            raise _Refused(answers[0])
        for topic in topics:
            session.subscribe(topic)
        _until(session, RETAINED_TIME, lambda: enough(seen))
    finally:
        session.disconnect()
    return seen


def _until(session: paho.Client, patience: timedelta, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + patience.total_seconds()
    while not done() and time.monotonic() < deadline and session.loop(0.1) == paho.MQTT_ERR_SUCCESS:
        pass
