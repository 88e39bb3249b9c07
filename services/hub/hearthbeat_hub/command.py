"""The `hearthbeat hub` command: its options, and starting the hub's process."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearthbeat_hub import route_options

if TYPE_CHECKING:
    from hearthbeat_mqtt.client import Broker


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
    zigbee2mqtt: route_options.Zigbee2Mqtt = None,
    mqtt: route_options.Mqtt = None,
    home_assistant: route_options.HomeAssistant = None,
    check_every: Annotated[
        int,
        typer.Option(
            envvar="HEARTHBEAT_CHECK_EVERY",
            metavar="SECONDS",
            min=0,
            max=86_400,
            help="Read each mains thing that has been silent for this long. 0 turns that off.",
        ),
    ] = 600,
    reset: Annotated[
        bool, typer.Option("--reset", envvar="HEARTHBEAT_RESET", help="Forget the routines first.")
    ] = False,
) -> None:
    """Run a home's hub, with at least one route to its things."""
    import logging
    import sqlite3
    from contextlib import closing

    import uvloop

    from hearthbeat_hub import erasure
    from hearthbeat_hub.core.platform.installer import RIVAL, SET
    from hearthbeat_hub.shell import Shell
    from hearthbeat_hub.store import FolderError, Store, described

    up = platform_broker(platform)
    hub_id = up.username or ""
    routes = route_options.RouteUrls.given(zigbee2mqtt, mqtt, home_assistant)
    links = routes.links(hub_id)

    async def serve(store: Store) -> None:
        erasure.carry_out(store, hub_id)
        await Shell(hub_id, store, up, links, check_every).run()

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        with closing(Store(data.expanduser(), hub_id)) as store:
            if reset:
                store.save({SET: None, RIVAL: None}, durable=True)
                store.sync()
            uvloop.run(serve(store))
            while erasure.is_owed(store):
                # The old links still remember the erased home's things.
                links = routes.links(hub_id)
                uvloop.run(serve(store))
    except FolderError as error:
        typer.echo(f"The hub cannot start: {error}.", err=True)
        raise typer.Exit(1) from None
    except sqlite3.Error as error:
        typer.echo(f"The hub has stopped: {described(error, data.expanduser())}.", err=True)
        raise typer.Exit(1) from None


def platform_broker(url: str) -> "Broker":
    """Parse the value of `--platform`, whose user name is the hub's id."""
    from hearthbeat_model.document import is_id
    from hearthbeat_mqtt.client import Broker

    try:
        broker = Broker.parse(url)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--platform") from None
    if not is_id(broker.username or "") or not broker.password:
        advice = "it needs the hub's id and password, as in mqtt://ID:PASSWORD@HOST:PORT"
        raise typer.BadParameter(advice, param_hint="--platform")
    return broker
