"""The arguments of the `home` commands."""

from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import (
    HomeName,
    JsonFlag,
    NewName,
    chosen_home,
    joined_words,
    run_command,
)

home_commands = typer.Typer(help="List, make or edit homes.", no_args_is_help=True)


@home_commands.command("list")
def list_homes(json: JsonFlag = False) -> None:
    """List the homes that you can see."""
    from hearthbeat_cli.client import homes, sign_in

    run_command(json, lambda out: homes.show_all(out, sign_in.current().api()))


@home_commands.command("add")
def add_home(
    name: NewName,
    time_zone: Annotated[str, typer.Option(help="Such as Europe/London.")],
    latitude: Annotated[float, typer.Option(help="For sunrise and sunset. South is negative.")],
    longitude: Annotated[float, typer.Option(help="West is negative.")],
    json: JsonFlag = False,
) -> None:
    """Make a home, as its owner."""
    from hearthbeat_cli.client import homes, sign_in

    place = time_zone, latitude, longitude
    run_command(
        json, lambda out: homes.add(out, sign_in.current().api(), joined_words(name), *place)
    )


@home_commands.command("edit")
def edit_home(
    name: Annotated[str | None, typer.Option(help="What to call it.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="Such as Europe/London.")] = None,
    latitude: Annotated[float | None, typer.Option(help="South is negative.")] = None,
    longitude: Annotated[float | None, typer.Option(help="West is negative.")] = None,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Rename a home, or say where it is."""
    from hearthbeat_cli.client import homes

    run_command(
        json, lambda out: homes.edit(out, chosen_home(home), name, time_zone, latitude, longitude)
    )
