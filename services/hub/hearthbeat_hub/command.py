"""`hearthbeat hub`."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hearthbeat_hub.link import Link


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
        list[str] | None,
        typer.Option(
            envvar="HEARTHBEAT_ZIGBEE2MQTT",
            metavar="URL",
            help="Zigbee2MQTT's broker: mqtt://USER:PASSWORD@HOST:PORT/BASE. "
            "The user and the base topic may be left out. Repeat it for each Zigbee2MQTT.",
        ),
    ] = None,
    mqtt: Annotated[
        list[str] | None,
        typer.Option(
            envvar="HEARTHBEAT_MQTT",
            metavar="URL",
            help="A broker on which devices announce themselves: "
            "mqtt://USER:PASSWORD@HOST:PORT/PREFIX. "
            "The user and the discovery prefix may be left out.",
        ),
    ] = None,
    home_assistant: Annotated[
        list[str] | None,
        typer.Option(
            envvar="HEARTHBEAT_HOME_ASSISTANT",
            metavar="URL",
            help="Home Assistant's address, http://HOST:PORT. "
            "Its long-lived access token goes in HEARTHBEAT_HOME_ASSISTANT_TOKEN.",
        ),
    ] = None,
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
    # Each option with its folder. A device that two routes see belongs to the earlier.
    routes = [
        ("--zigbee2mqtt", "zigbee", zigbee2mqtt),
        ("--mqtt", "discovery", mqtt),
        ("--home-assistant", "home_assistant", home_assistant),
    ]

    import logging
    import sqlite3
    from contextlib import closing

    import uvloop

    from hearthbeat_hub.core.platform.installer import RIVAL, SET
    from hearthbeat_hub.mqtt import Broker
    from hearthbeat_hub.shell import Shell
    from hearthbeat_hub.store import FolderError, Store, described
    from hearthbeat_model.document import is_id

    try:
        up = Broker.parse(platform)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--platform") from None
    hub_id = up.username or ""
    if not is_id(hub_id) or not up.password:
        advice = "it needs the hub's id and password, as in mqtt://ID:PASSWORD@HOST:PORT"
        raise typer.BadParameter(advice, param_hint="--platform")

    links = _links(routes, hub_id)

    async def serve(store: Store) -> None:
        await Shell(hub_id, store, up, links, check_every).run()

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        with closing(Store(data.expanduser(), hub_id)) as store:
            if reset:
                store.save({SET: None, RIVAL: None}, durable=True)
                store.sync()
            uvloop.run(serve(store))
    except FolderError as error:
        typer.echo(f"The hub cannot start: {error}.", err=True)
        raise typer.Exit(1) from None
    except sqlite3.Error as error:
        typer.echo(f"The hub has stopped: {described(error, data.expanduser())}.", err=True)
        raise typer.Exit(1) from None


def _links(routes: Sequence[tuple[str, str, list[str] | None]], hub_id: str) -> list["Link"]:
    """A route's code is imported only if it is used, which keeps the hub small."""
    from hearthbeat_hub.routes import MOST_ROUTES

    links: dict[str, Link] = {}
    for option, folder, given in routes:
        if not given:
            continue
        # A variable's value is split at every space, also one inside a base topic or a password.
        urls = re.split(r"\s+(?=\w+://)", " ".join(given).strip())
        try:
            for link in import_module(f"hearthbeat_hub.{folder}.link").links(urls, hub_id):
                if links.setdefault(link.name, link) is not link:
                    raise ValueError(f"{link.name} is given twice")
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint=option) from None
    if not 0 < len(links) <= MOST_ROUTES:
        options = " or ".join(option for option, _, _ in routes)
        raise typer.BadParameter(f"the hub needs 1 to {MOST_ROUTES} routes", param_hint=options)
    return list(links.values())
