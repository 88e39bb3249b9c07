"""The gateway's `HEARTHBEAT_*` variables for accounts: mail, OpenID Connect, sign-up and CORS."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import NoDecode

from hearthbeat_chassis.settings import ServiceSettings
from hearthbeat_gateway.accounts import mail
from hearthbeat_gateway.notifications import allowed_targets

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def _web_address(text: str) -> HttpUrl:
    why = "must look like https://HOST or http://HOST:PORT"
    try:
        url = HttpUrl(text.strip())
    except ValidationError:
        raise ValueError(why) from None
    if url.username or url.query or url.fragment or "*" in text:
        raise ValueError(why)
    return url


def _origin(text: str) -> str:
    """The origin as a browser writes it: in lower case, with no default port and no last slash."""
    if (url := _web_address(text)).path != "/":
        raise ValueError("must have nothing after the host and port")
    return str(url).removesuffix("/")


def _issuer(text: str) -> str:
    if (url := _web_address(text)).scheme != "https" and url.host not in _LOOPBACK:
        raise ValueError("must begin with https://, unless the provider is on this machine")
    return text.strip()


def _each(read: Callable[[str], str]) -> BeforeValidator:
    def read_all(given: str | tuple[str, ...]) -> tuple[str, ...]:
        items = re.findall(r"[^\s,;]+", given) if isinstance(given, str) else given
        return tuple(map(read, items))

    return BeforeValidator(read_all)


class AccountSettings(ServiceSettings):
    smtp_url: SecretStr | None = None
    """The mail server: `smtps://USER:PASSWORD@HOST`, `smtp+starttls://…` or plain `smtp://HOST`."""
    mail_from: Annotated[str, AfterValidator(mail.sender)] | None = Field(
        None, validate_default=True
    )
    """The sender of mail, such as `Acme <hello@example.org>`."""

    oidc_issuer: Annotated[str, AfterValidator(_issuer)] | None = None
    """The issuer of the OpenID Connect provider that people may sign in with."""
    oidc_client_id: str | None = Field(None, validate_default=True)
    """The platform's client id at that provider."""
    oidc_client_secret: SecretStr | None = None
    """That client's secret. None for a public client."""
    oidc_name: str = "single sign-on"
    """What the sign-in page calls the provider."""
    oidc_sign_up: bool = False
    """Anyone whom the provider signs in gets an account, even while `sign_up` is off."""

    public_url: Annotated[str, AfterValidator(_origin)] | None = Field(None, validate_default=True)
    """Where browsers reach the console. Links and the provider's redirect address start with it."""
    sign_up: bool = False
    """Anyone may make an account."""
    notification_services: Annotated[tuple[str, ...], NoDecode, _each(allowed_targets.service)] = ()
    """What members may send their own notifications to, such as `pover, ntfys://ntfy.sh`."""
    cors_origins: Annotated[tuple[str, ...], NoDecode, _each(_origin)] = ()
    """The origins whose pages may call the API, with commas between."""

    @field_validator("smtp_url")
    @classmethod
    def _names_a_mail_server(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            mail.MailServer.at(url.get_secret_value())
        return url

    @field_validator("mail_from", "oidc_client_id", "public_url")
    @classmethod
    def _is_set_where_needed(cls, value: str | None, others: ValidationInfo) -> str | None:
        needed_by = {
            "mail_from": ["smtp_url"],
            "oidc_client_id": ["oidc_issuer"],
            "public_url": ["smtp_url", "oidc_issuer"],
        }
        for other in needed_by[str(others.field_name)]:
            if not value and others.data.get(other):
                raise ValueError(f"must be set together with HEARTHBEAT_{other.upper()}")
        return value
