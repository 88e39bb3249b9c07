"""`hearthbeat hub`."""

from pathlib import Path
from typing import Annotated

import typer


def hub(
    data: Annotated[
        Path,
        typer.Option(envvar="HEARTHBEAT_DATA", help="The folder for its routines and results."),
    ],
    platform: Annotated[
        str,
        typer.Option(
            envvar="HEARTHBEAT_PLATFORM",
            metavar="URL",
            help="The platform's broker: mqtt://ID:PASSWORD@HOST:PORT, or mqtts:// for TLS.",
        ),
    ],
    zigbee2mqtt: Annotated[
        str,
        typer.Option(
            envvar="HEARTHBEAT_ZIGBEE2MQTT",
            metavar="URL",
            help="The home's broker: mqtt://USER:PASSWORD@HOST:PORT/BASE. "
            "The user and the base topic may be left out.",
        ),
    ],
    reset: Annotated[
        bool, typer.Option("--reset", envvar="HEARTHBEAT_RESET", help="Forget the routines first.")
    ] = False,
) -> None:
    """Run a home's hub beside Zigbee2MQTT."""
    import asyncio
    import logging
    import sqlite3
    from contextlib import closing

    from hearthbeat_hub.core.installer import RIVAL, SET
    from hearthbeat_hub.mqtt import Broker
    from hearthbeat_hub.shell import Shell
    from hearthbeat_hub.store import FolderError, Store, described
    from hearthbeat_hub.zigbee.driver import Driver
    from hearthbeat_model.document import is_id

    def parse(url: str, option: str) -> Broker:
        try:
            return Broker.parse(url)
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint=option) from None

    up, home = parse(platform, "--platform"), parse(zigbee2mqtt, "--zigbee2mqtt")
    hub_id = up.username or ""
    if not is_id(hub_id) or not up.password:
        advice = "it needs the hub's id and password, as in mqtt://ID:PASSWORD@HOST:PORT"
        raise typer.BadParameter(advice, param_hint="--platform")

    try:
        driver = Driver(base=home.path or "zigbee2mqtt")
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--zigbee2mqtt") from None

    async def serve(store: Store) -> None:
        await Shell(hub_id, store, driver, up, home).run()

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        with closing(Store(data.expanduser(), hub_id)) as store:
            if reset:
                store.save({SET: None, RIVAL: None}, durable=True)
                store.sync()
            asyncio.run(serve(store))
    except FolderError as error:
        typer.echo(f"The hub cannot start: {error}.", err=True)
        raise typer.Exit(1) from None
    except sqlite3.Error as error:
        typer.echo(f"The hub has stopped: {described(error, data.expanduser())}.", err=True)
        raise typer.Exit(1) from None
