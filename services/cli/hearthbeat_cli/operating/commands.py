"""The commands that run the platform and look after its data."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hearthbeat_cli.operating import data_folder
from hearthbeat_cli.operating.service_names import Service

ServiceName = Annotated[Service, typer.Argument(case_sensitive=False)]
DataOption = Annotated[
    Path | None,
    typer.Option(
        "--data",
        help="The data folder.",
        show_default="~/.local/share/hearthbeat/platform",
        file_okay=False,
    ),
]


def up(
    data: DataOption = None,
    host: Annotated[str, typer.Option(help="Where to listen; 0.0.0.0 for the LAN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="For the API and console.")] = 8080,
    mqtt_port: Annotated[int, typer.Option(min=1, max=65535, help="For devices.")] = 1883,
    advertise: Annotated[
        str | None, typer.Option(help="The name or address that devices reach this machine by.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Add a hub and a simulated house.")] = False,
) -> None:
    """Run the whole platform on this machine."""
    # Children are started with exec, so gRPC need not prepare for a fork, or log that it cannot.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    from hearthbeat_cli.operating import embedded, lifetime

    addresses = embedded.Addresses(host.strip(), port, mqtt_port, advertise and advertise.strip())
    lifetime.run(embedded.running(data_folder.chosen(data, demo=demo), addresses, demo=demo))


def serve(service: ServiceName) -> None:
    """Run one service, configured by HEARTHBEAT_* variables."""
    from hearthbeat_cli.operating import lifetime, services

    lifetime.run(services.alone(service))


def migrate(service: ServiceName) -> None:
    """Bring one service's database, at HEARTHBEAT_DATABASE_URL, up to date."""
    import asyncio

    from hearthbeat_cli.operating import services

    asyncio.run(services.migrate(service))
    print(f"The {service} database is up to date.")


def backup(
    archive: Annotated[Path, typer.Argument(help="The .zip file to write.", dir_okay=False)],
    data: DataOption = None,
) -> None:
    """Copy the data folder into an archive. The platform may keep running."""
    from hearthbeat_cli.operating import backups

    backups.write(data_folder.chosen(data), archive)
    print(f"Wrote {archive}. It holds the staff token, so keep it private.")


def restore(
    archive: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    data: DataOption = None,
) -> None:
    """Unpack a backup into a new data folder."""
    from hearthbeat_cli.operating import backups

    backups.restore(archive, data_folder.chosen(data))
    print(f"Restored. Start it with: hearthbeat up --data {data_folder.chosen(data)}")


COMMANDS = (up, serve, migrate, backup, restore)
