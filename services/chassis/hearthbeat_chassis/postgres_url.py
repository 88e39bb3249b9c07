"""Turns a URL that was written for libpq into one for asyncpg.

asyncpg reads most of such a URL in the same way, but sends each parameter that it does not know to
the server.
"""

import os
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

# These parameters are dropped. They only tune libpq, or tell some other client about a pooler.
_NEEDLESS = {
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "pgbouncer",
    "sslcompression",
    "sslsni",
    "tcp_user_timeout",
}
# These parameters are refused. Ignoring one would be less safe than the URL asks, or reach another
# server.
_UNSUPPORTED = {"hostaddr", "replication", "require_auth", "requirepeer", "requiressl", "sslcrldir"}
_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "channel_binding": ("disable", "prefer", "require"),
    "gssencmode": ("disable", "prefer"),
}


@dataclass(frozen=True)
class Target:
    url: str = field(repr=False)
    connect_seconds: int | None


def translate(url: str) -> Target:
    """Raises a ValueError that names the parameter at fault, and quotes no secret."""
    base, _, query = url.partition("?")
    given = {name: value for name, value in parse_qsl(query) if name not in _NEEDLESS}
    if unsupported := sorted(given.keys() & _UNSUPPORTED):
        raise ValueError(f"{unsupported[0]} is not supported; remove it")
    for name, choices in _CHOICES.items():
        if given.get(name, choices[0]) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}")
    if not (seconds := given.pop("connect_timeout", "0")).isdecimal():
        raise ValueError("connect_timeout must be a whole number of seconds")
    given.pop("gssencmode", None)
    _settle_trust(given)
    for name in _FILES:
        if name in given and not os.access(given[name], os.R_OK):
            raise ValueError(f"{name} names {given[name]}, which cannot be read")
    return Target(f"{base}?{urlencode(given)}" if given else base, int(seconds) or None)


def _settle_trust(given: dict[str, str]) -> None:
    mode = given.get("sslmode") or os.environ.get("PGSSLMODE")
    root = given.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    # asyncpg has no channel binding. A verified certificate proves the server's identity instead.
    if given.pop("channel_binding", None) == "require" or root == "system":
        if mode == "disable":
            raise ValueError("channel_binding=require and sslrootcert=system need TLS")
        if mode != "verify-ca" or root == "system":
            mode = given["sslmode"] = "verify-full"
    has_own_root = root or os.path.exists(os.path.expanduser("~/.postgresql/root.crt"))
    if root == "system" or (mode == "verify-full" and not has_own_root):
        if not (bundle := ssl.get_default_verify_paths().cafile):
            raise ValueError("this machine has no list of CAs; give the server's as sslrootcert")
        given["sslrootcert"] = bundle
