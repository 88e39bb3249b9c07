"""What was last started in a data folder, so that later commands need not be told again.

No password is kept: a URL that had a user name is stored with `SOMEONE` in place of its sign-in.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from hearthbeat_hub.route_options import RouteUrls

FILE = "last-start.json"
SOMEONE = "USER"


@dataclass(frozen=True)
class LastStart:
    routes: dict[str, list[str]] = field(default_factory=dict)
    ports: dict[str, int] = field(default_factory=dict)
    """Each port, by the name of its option."""
    platform: str | None = None
    """The broker of a hub that runs alone."""


def write(
    folder: Path, routes: RouteUrls, ports: dict[str, int], platform: str | None = None
) -> None:
    urls = {option: list(map(_no_secret, urls)) for option, urls in routes.by_option.items()}
    start = LastStart(urls, ports, platform and _no_secret(platform))
    (folder / FILE).write_text(json.dumps(asdict(start)))


def read(folder: Path) -> LastStart:
    """The file holds only defaults, so one that is missing or damaged counts as empty."""
    try:
        return LastStart(**json.loads((folder / FILE).read_text()))
    except (OSError, ValueError, TypeError):
        return LastStart()


def _no_secret(url: str) -> str:
    parts = urlsplit(url.strip())
    user = f"{SOMEONE}@" if parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
