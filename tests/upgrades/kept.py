"""What making a set of fixtures and opening one have in common."""

import sys
from importlib import import_module
from pathlib import Path

from sqlalchemy import select

from hearthbeat_cli.operating.service_names import Service
from tests.support.platform import Platform
from tests.upgrades.postgres import new_database

FIXTURES = Path(__file__).with_name("fixtures")
MEMBER = {"email": "member@example.org", "password": "kept from long ago"}


def platform_on(folder, server_url, **options):
    """A platform and its databases' URLs: on a PostgreSQL server, or on SQLite without one."""
    env = {"HEARTHBEAT_RETENTION_DAYS": "18000"}  # The fixtures grow old.
    if server_url is None:
        platform = Platform(folder, env=env, **options)
        return platform, {name: f"sqlite:///{platform.data / name}.db" for name in Service}
    urls = {name: new_database(server_url) for name in Service}
    env |= {f"URL_{name}": url for name, url in urls.items()}
    command = [sys.executable, str(Path(__file__).with_name("on_postgres.py"))]
    return Platform(folder, env=env, command=command, **options), urls


def metadata_of(service):
    return import_module(f"hearthbeat_{service}.tables").metadata


async def count_rows(database, service):
    """Reads every row, so that each value must decode."""
    async with database.read() as connection:
        return {
            name: len((await connection.execute(select(table))).all())
            for name, table in metadata_of(service).tables.items()
        }
