"""The addresses to which a routine may make a web request.

No error quotes an address, since one may hold a secret.
"""

import re
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address
from typing import Self
from urllib.parse import unquote, urlsplit

from hearthbeat_model.action_guard import objection_to_action

_PORTS = {"http": 80, "https": 443}
_TEMPLATE = re.compile(r"\{[{%#]")
_WHOLE_HOST = re.compile(r"[^/?#]*//[^/?#]*[/?]")
_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?|[0-9a-f:.]+")
_ACTION = re.compile(r"/api/services/([^/]+)/([^/]+)")


@dataclass(frozen=True, slots=True)
class WebAddress:
    tls: bool
    host: str
    """In ASCII and lower case, without brackets."""
    port: int
    path: str = field(repr=False)
    query: str = field(repr=False)
    login: str | None = field(repr=False)
    """`USER:PASSWORD`."""

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises `ValueError`, with words that follow the field's name."""
        if re.search(r"[\x00-\x1f\x7f-\x9f]", url := url.strip()):
            raise ValueError("must be one line, without control characters")
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("must begin with http:// or https://")
        try:
            parts = urlsplit(url)
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            host, port = "", None
        if not _HOST.fullmatch(host) or port == 0:
            raise ValueError(
                "must have a host and port that are written out, "
                "and any / ? # [ ] in a password percent-encoded"
            )
        path = unquote(parts.path)
        # A server would resolve these, so that a value could climb out of the path before it.
        if {".", ".."} & {*path.split("/")}:
            raise ValueError("must not have . or .. as a part of its path")
        login = None
        if parts.username or parts.password:
            login = unquote(f"{parts.username or ''}:{parts.password or ''}")
        tls, port = parts.scheme == "https", port or _PORTS[parts.scheme]
        return cls(tls, host, port, parts.path or "/", parts.query, login)

    @property
    def place(self) -> str:
        """The host, with its port unless that is the usual one."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return (
            host if self.port == _PORTS["https" if self.tls else "http"] else f"{host}:{self.port}"
        )

    @property
    def is_guarded(self) -> bool:
        """Whether the address asks Home Assistant for an action that a `call` step may not use."""
        found = _ACTION.search(unquote(self.path).lower())
        return found is not None and objection_to_action(f"{found[1]}.{found[2]}") is not None


def is_link_local(host: str) -> bool:
    """Link-local addresses are refused, since cloud machines hand out credentials there."""
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return False
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_link_local


def check_url(url: str) -> str:
    address = WebAddress.parse(url)
    if is_link_local(address.host):
        raise ValueError("must not be a link-local address")
    if address.is_guarded:
        raise ValueError(
            "must not work a lock or an alarm. "
            "Locks go by a thing step, and alarms by a security step"
        )
    return url


def check_url_template(source: str) -> None:
    literal, *computed = _TEMPLATE.split(source, maxsplit=1)
    if computed and not _WHOLE_HOST.match(literal):
        raise ValueError(
            "must have its scheme, host and port written out, and then a /, before any template"
        )
    # A value follows, so a last part such as `.` is not yet whole.
    check_url(literal + "x" * len(computed))


def host_of(url: str) -> str:
    """All that may be shown of an address, or of a template that gives one."""
    found = _WHOLE_HOST.match(url)
    return WebAddress.parse(found[0] if found else url).place
