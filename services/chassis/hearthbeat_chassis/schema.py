"""Alembic migrations. A service keeps its own in `migrations/`, beside its `tables.py`."""

from datetime import timedelta
from importlib import resources
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData
from sqlalchemy.util import await_

from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.outbox import OUTBOX

if TYPE_CHECKING:
    from alembic.config import Config

LONGEST_MIGRATION_STEP = timedelta(hours=1)


def new_metadata() -> MetaData:
    """Metadata that holds the outbox, and names constraints so that SQLite can alter them."""
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    OUTBOX.to_metadata(metadata)
    return metadata


def alembic_config(service: str, connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("path_separator", "newline")
    for option, package in (("script_location", "chassis"), ("version_locations", service)):
        folder = resources.files(f"hearthbeat_{package}") / "migrations"
        config.set_main_option(option, str(folder).replace("%", "%%"))
    return config


def execute_at_length(statement: str) -> None:
    """In a migration, run a statement that may outlast PostgreSQL connections' usual time limit."""
    from alembic import op

    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(statement)
    else:
        driver = connection.connection.driver_connection
        assert driver
        await_(driver.execute(statement, timeout=LONGEST_MIGRATION_STEP.total_seconds()))


def revisions(service: str) -> list[str]:
    """The ids of the service's migrations, oldest first. Each file's name starts with its id."""
    files = (resources.files(f"hearthbeat_{service}") / "migrations").iterdir()
    return sorted(it.name.partition("_")[0] for it in files if it.name.endswith(".py"))


async def migrate(database: Database, service: str) -> None:
    from alembic import command

    async with database.write() as connection:
        await lock(connection, "migrate")
        await connection.run_sync(lambda c: command.upgrade(alembic_config(service, c), "head"))
