"""The `hearthbeat` command, but `up` keeps each service in the database at URL_<service>."""

import os

from hearthbeat_cli import main
from hearthbeat_cli.demo import past_week
from hearthbeat_cli.operating import services

_start = services.start


def start(service, **given):
    return _start(service, **given | {"database_url": os.environ[f"URL_{service}"]})


async def leave_the_hub_as_it_is(*_):
    """The demo backdates its hub in an SQLite file, so here its made-up week is not kept."""


if __name__ == "__main__":
    past_week.backdate_hub = leave_the_hub_as_it_is
    services.start = start
    main.main()
