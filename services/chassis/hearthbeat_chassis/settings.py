"""The `HEARTHBEAT_*` variables that every service reads."""

import re
from pathlib import Path

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from hearthbeat_chassis import postgres_url

STREAM_MEGABYTES = 256
# An unescaped password would be taken for a host or a port, and be quoted in the error.
_DATABASE_URL = re.compile(
    r"sqlite:///.+|postgres(ql)?://([^/?#@]*@)?[^/?#@]*(/[^?#@]*)?(\?[^@]*)?"
)


class DatabaseSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="HEARTHBEAT_",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
    )

    database_url: SecretStr
    """`postgresql://USER:PASSWORD@HOST/NAME` or `sqlite:///PATH`. Each service needs its own."""

    @field_validator("database_url")
    @classmethod
    def _is_a_known_database(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value().strip()
        if not _DATABASE_URL.fullmatch(text):
            raise ValueError(
                "must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME, "
                "with any / ? # @ in the password percent-encoded"
            )
        if not text.startswith("sqlite"):
            postgres_url.translate(text)
        return SecretStr(text)


class ServiceSettings(DatabaseSettings):
    migrate: bool = True
    """Bring the schema up to date at start. Off where a job runs `hearthbeat migrate`."""
    retention_days: int = Field(90, ge=1)
    """How long status history, hourly readings, runs and notifications are kept."""

    nats_url: SecretStr
    """`nats://USER:PASSWORD@HOST:PORT`, or several with commas between."""
    nats_ca: Path | None = None
    """A CA file, for TLS to the broker."""
    stream_replicas: int = Field(1, ge=1, le=5)
    """How many copies the broker keeps of each stream: 3 on a cluster."""
    stream_megabytes: int = Field(STREAM_MEGABYTES, ge=1)
    """The most that one stream keeps."""

    service_token: SecretStr = Field(min_length=16)
    """What gRPC callers must show. It is the same for every service."""
    grpc_bind: str = "127.0.0.1:0"
    """Where to serve gRPC, as `HOST:PORT`. Port 0 takes a free one."""
    health_bind: str | None = None
    """A second address, for the health service alone and without TLS, which probes cannot speak."""
    grpc_cert: Path | None = None
    """A PEM certificate chain. With it, gRPC is served over TLS."""
    grpc_key: Path | None = Field(None, validate_default=True)
    """The key of the gRPC certificate."""
    grpc_ca: Path | None = None
    """A CA file. With it, calls to other services use TLS."""
    grpc_server_name: str | None = None
    """The name to expect in other services' certificates, if it is not the one dialled."""
    drain_seconds: float = Field(5, ge=0)
    """How long calls in progress may take after SIGTERM."""

    @field_validator("grpc_key")
    @classmethod
    def _goes_with_a_certificate(cls, key: Path | None, others: ValidationInfo) -> Path | None:
        if bool(key) != bool(others.data.get("grpc_cert")):
            raise ValueError("must be set together with HEARTHBEAT_GRPC_CERT")
        return key
