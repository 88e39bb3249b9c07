"""Writes a service's next migration from its tables: `make migration SERVICE=… NAME=…`."""

import importlib
import re
import sys
from pathlib import Path

from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from hearthbeat_chassis.schema import alembic_config


def main(service: str, name: str) -> None:
    with create_engine("sqlite://").begin() as connection:
        config = alembic_config(service, connection)
        tables = importlib.import_module(f"hearthbeat_{service}.tables")
        config.attributes["metadata"] = tables.metadata
        command.upgrade(config, "head")
        number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
        script = command.revision(config, name, autogenerate=True, rev_id=f"{number:04}")
    path = Path(script.path)
    path.write_text(re.sub(r" *# ###.*\n", "", path.read_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
