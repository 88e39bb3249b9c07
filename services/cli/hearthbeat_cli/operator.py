"""The commands that run the platform and look after its data."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Service(StrEnum):
    """In the order that they start: each calls only those before it."""

    INGEST = "ingest"
    LIVENESS = "liveness"
    ROUTINES = "routines"
    GATEWAY = "gateway"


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


def folder(data: Path | None, *, demo: bool = False) -> Path:
    shared = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return (data or shared / "hearthbeat" / ("demo" if demo else "platform")).expanduser().resolve()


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
    from hearthbeat_cli import lifetime, stack

    addresses = stack.Addresses(host.strip(), port, mqtt_port, advertise and advertise.strip())
    lifetime.run(stack.running(folder(data, demo=demo), addresses, demo=demo))


def serve(service: ServiceName) -> None:
    """Run one service, configured by HEARTHBEAT_* variables."""
    from hearthbeat_cli import lifetime, services

    lifetime.run(services.alone(service))


def migrate(service: ServiceName) -> None:
    """Bring one service's database, at HEARTHBEAT_DATABASE_URL, up to date."""
    import asyncio

    from hearthbeat_cli import services

    asyncio.run(services.migrate(service))
    print(f"The {service} database is up to date.")


def backup(
    archive: Annotated[Path, typer.Argument(help="The .zip file to write.", dir_okay=False)],
    data: DataOption = None,
) -> None:
    """Copy the data folder into an archive. The platform may keep running."""
    from hearthbeat_cli import archives

    archives.write(folder(data), archive)
    print(f"Wrote {archive}. It holds the staff token, so keep it private.")


def restore(
    archive: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    data: DataOption = None,
) -> None:
    """Unpack a backup into a new data folder."""
    from hearthbeat_cli import archives

    archives.restore(archive, folder(data))
    print(f"Restored. Start it with: hearthbeat up --data {folder(data)}")
