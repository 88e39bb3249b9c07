"""The `hearthbeat` command, but `up` keeps each service in the database at URL_<service>."""

import os

from hearthbeat_cli import main
from hearthbeat_cli.operating import services

_start = services.start


def start(service, **given):
    return _start(service, **given | {"database_url": os.environ[f"URL_{service}"]})


if __name__ == "__main__":
    services.start = start
    main.main()
