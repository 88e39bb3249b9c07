"""Which Apprise URLs a member may set for themselves. None of them lets a member choose a host.

A service is either the name of one whose host Apprise knows, or a scheme with one host. A URL may
have no options, since those can name other hosts, and files on the gateway.
"""

import re
from collections.abc import Iterable

_WITH_A_KNOWN_HOST = {
    "discord": "discord://WEBHOOK_ID/WEBHOOK_TOKEN",
    "pbul": "pbul://ACCESS_TOKEN",
    "pover": "pover://USER_KEY@APP_TOKEN",
    "slack": "slack://TOKEN_A/TOKEN_B/TOKEN_C",
    "tgram": "tgram://BOT_TOKEN/CHAT_ID",
}
_PATHS = {"gotify": "TOKEN", "json": "PATH", "ntfy": "TOPIC"}
_WITH_ONE_HOST = re.compile(rf"({'|'.join(_PATHS)})s?://[a-z0-9.-]+(:[0-9]+)?")
_WORD = "[A-Za-z0-9_-][A-Za-z0-9_.-]*"


def service(text: str) -> str:
    """Check one entry of the operator's list of services, and return it in its normal spelling."""
    entry = text.lower().rstrip(":/")
    if entry not in _WITH_A_KNOWN_HOST and not _WITH_ONE_HOST.fullmatch(entry):
        raise ValueError(
            f"may list only {', '.join(_WITH_A_KNOWN_HOST)}, and servers such as "
            "ntfys://ntfy.sh, gotifys://HOST or jsons://HOST:PORT"
        )
    return entry


def example(allowed: str) -> str:
    if hosted := _WITH_ONE_HOST.fullmatch(allowed):
        return f"{allowed}/{_PATHS[hosted[1]]}"
    return _WITH_A_KNOWN_HOST[allowed]


def is_allowed(url: str, services: Iterable[str]) -> bool:
    return any(re.fullmatch(_pattern(each), url, re.ASCII | re.IGNORECASE) for each in services)


def _pattern(allowed: str) -> str:
    scheme, _, host = allowed.partition("://")
    path = f"(/{_WORD})"
    if not host:
        return f"{scheme}://{_WORD}([:@]{_WORD})?{path}*/?"
    return f"{scheme}://({_WORD}(:{_WORD})?@)?{re.escape(host)}{path}+/?"
