"""Ingest's own `HEARTHBEAT_*` variables."""

import nkeys
from pydantic import Field, SecretStr, field_validator

from hearthbeat_chassis.settings import ServiceSettings
from hearthbeat_ingest.broker.config import issuer_of
from hearthbeat_model.topics import SHARDS


class Settings(ServiceSettings):
    nats_system_url: SecretStr
    """The broker's URL for its system user, who admits, lists and closes connections."""
    signing_seed: SecretStr
    """The account nkey seed whose public key is the broker's auth callout issuer."""
    mqtt_url: str
    """Where devices are told to connect: `mqtt[s]://HOST:PORT`."""
    mqtt_plain_url: str | None = None
    """Beside an `mqtts://` address, where firmware without TLS is told to connect."""
    partitions: int = Field(1, ge=1, le=len(SHARDS))
    """How many streams share the devices. Replicas divide the streams between them."""

    @field_validator("signing_seed")
    @classmethod
    def _is_an_account_seed(cls, seed: SecretStr) -> SecretStr:
        text = seed.get_secret_value().strip()
        try:
            if issuer_of(text).startswith("A"):
                return SecretStr(text)
        except (nkeys.NkeysError, ValueError):
            pass
        raise ValueError("must be an account's nkey seed, which starts with SA")
