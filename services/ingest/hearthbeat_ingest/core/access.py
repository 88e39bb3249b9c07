"""Who may connect to the broker, and which topics are theirs."""

import hashlib
import hmac
import secrets
import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from hearthbeat_ingest.core.kinds import HABITS, DeviceKind
from hearthbeat_model.topics import Channel, topic_prefix

_BASE_62 = string.digits + string.ascii_uppercase + string.ascii_lowercase


class Refusal(StrEnum):
    WRONG_PASSWORD = "wrong_password"
    """The password was wrong."""
    WRONG_CLIENT_ID = "wrong_client_id"
    """The client id was not the device's id."""
    WRONG_USERNAME = "wrong_username"
    """The user name was not the device's id."""
    NOT_MQTT = "not_mqtt"
    """It came to the services' port, and not to the MQTT port."""
    UNKNOWN_DEVICE = "unknown_device"
    """No device has that id."""


ADVICE: dict[str, str] = {
    Refusal.WRONG_PASSWORD: "The password was wrong. If it is lost, make a new one.",
    Refusal.WRONG_CLIENT_ID: "The client id was wrong: it must be {id}, like the user name.",
    Refusal.WRONG_USERNAME: "The user name was wrong: it must be {id}, like the client id.",
    Refusal.NOT_MQTT: "It came to the services' port. A device must use the MQTT port.",
}


@dataclass(frozen=True, slots=True)
class ConnectionAttempt:
    username: str
    client_id: str
    is_mqtt: bool
    password: str = field(repr=False)


def new_password() -> str:
    # 128 bits in 32 characters, which is the most that some firmware stores.
    return secrets.token_hex(16)


def repeatable_password(secret: str, salt: str) -> str:
    """Derive a password, so that a repeated request gets the same one though only a hash is kept.

    The salt must hold something that is not stored either. Otherwise the secret and a backup would
    together reveal the password.
    """
    return hmac.new(secret.encode(), salt.encode(), "sha256").hexdigest()[:32]


def hashed(password: str) -> str:
    """A fast hash is enough: the password is random, so there is nothing to guess from."""
    return hashlib.sha256(password.encode()).hexdigest()


def refusal_of(attempt: ConnectionAttempt, device_id: str, password_hash: str) -> Refusal | None:
    """Judge an attempt that names this device as its user or as its client id."""
    if attempt.username != device_id:
        return Refusal.WRONG_USERNAME
    if not hmac.compare_digest(hashed(attempt.password.strip()), password_hash):
        return Refusal.WRONG_PASSWORD
    if not attempt.is_mqtt:
        return Refusal.NOT_MQTT
    return Refusal.WRONG_CLIENT_ID if attempt.client_id != device_id else None


def session_label(device_id: str, access_revision: int) -> str:
    """Name a session by the rights it was given, so that no clock decides which are out of date."""
    return f"{device_id}#{access_revision}"


def may_publish(device_id: str, kind: str, relayed_hub_ids: Sequence[str]) -> list[str]:
    topics = [topic_prefix(device_id), f"{topic_prefix(device_id)}/>"]
    if kind == DeviceKind.HUB:
        topics += [channel.from_hub(device_id) for channel in Channel]
    elif kind == DeviceKind.NODE:
        topics.append(Channel.THINGS.from_hub(device_id))
    availability = HABITS[DeviceKind.HUB].availability
    topics += [f"{topic_prefix(hub_id)}/{availability}" for hub_id in relayed_hub_ids]
    return [topic.replace("/", ".") for topic in topics]


def may_subscribe(device_id: str) -> list[str]:
    # MQTT's `a/#` also matches `a`, and the broker wants permission for both.
    roots = [topic_prefix(device_id).replace("/", "."), f"to.{device_id}"]
    # Above QoS 0 the broker delivers through two subjects of its own. It lets no client name the
    # first, and ends the second with this hash of the client id.
    digest = hashlib.sha256(device_id.encode()).digest()
    session = "".join(_BASE_62[byte % len(_BASE_62)] for byte in digest[:8])
    internal = ["$MQTT.sub.>", f"$MQTT.deliver.pubrel.{session}"]
    return [*roots, *(f"{root}.>" for root in roots), *internal]
