"""The gateway's `HEARTHBEAT_*` variables."""

from pathlib import Path

from pydantic import Field, SecretStr

from hearthbeat_gateway.accounts.credentials import MIN_PASSWORD_LENGTH, Email
from hearthbeat_gateway.accounts.settings import AccountSettings


class Settings(AccountSettings):
    http_host: str = "127.0.0.1"
    """Where to listen for HTTP."""
    http_port: int = Field(8080, ge=0, le=65535)
    """The port for HTTP."""
    https_cert: Path | None = None
    """A PEM certificate chain. With it, the gateway also serves HTTPS, and notices renewals."""
    https_key: Path | None = None
    """The certificate's key, unless it is in the same file."""
    https_host: str = "127.0.0.1"
    """Where to listen for HTTPS."""
    https_port: int = Field(8443, ge=1, le=65535)
    """The port for HTTPS."""
    ingest_address: str
    """The ingest service's gRPC address, as `HOST:PORT`."""
    liveness_address: str
    """The liveness service's gRPC address."""
    routines_address: str
    """The routines service's gRPC address."""

    staff_email: Email = "admin@hearthbeat.local"
    """The address of the first staff account, when it is created."""
    staff_password: SecretStr | None = Field(None, min_length=MIN_PASSWORD_LENGTH)
    """The first staff account's password, unless it has one already."""
    staff_token: SecretStr | None = Field(None, min_length=16)
    """A token of the first staff account, which lasts until this setting changes."""
    sign_in_code: SecretStr | None = Field(None, min_length=16)
    """A code that signs the first staff account in once, through `POST /sessions/link`."""

    secret_key: SecretStr | None = Field(None, min_length=16)
    """Encrypts stored secrets, such as webhooks'. Without it, the service token does."""

    audit_retention_days: int = Field(365, ge=1, le=36_500)
    """How long the audit log keeps an entry."""

    app_requests_per_minute: int = Field(6000, ge=1)
    """The rate limit for each set of developer app credentials, over all replicas."""
