"""The arguments of `status`, `why`, `readings` and `set`."""

from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import (
    HomeName,
    JsonFlag,
    Name,
    chosen_home,
    joined_words,
    run_command,
)


def status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to show changes.")] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Show what is alive, trouble first. Exits with 1 if there is any."""
    from hearthbeat_cli.client import status

    run_command(json, lambda out: (status.watch if watch else status.show)(out, chosen_home(home)))


def why(
    name: Name,
    refresh: Annotated[bool, typer.Option("--refresh", help="Ask the thing first.")] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Explain the status of a thing, a device or a routine."""
    from hearthbeat_cli.client import why

    run_command(
        json, lambda out: why.explain(out, chosen_home(home), joined_words(name), refresh=refresh)
    )


def readings(
    name: Name,
    field: Annotated[str | None, typer.Option(help="Such as power, or presses.")] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How many days back.")] = 1,
    csv: Annotated[bool, typer.Option("--csv", help="Print every reading.")] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Show a thing's past readings."""
    from hearthbeat_cli.client import readings

    run_command(
        json,
        lambda out: readings.show(
            out, chosen_home(home), joined_words(name), field, days, as_csv=csv
        ),
    )


def set_thing(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME SETTING...",
            help="A thing, then on, off, toggle, brightness=40 or brightness+=10.",
        ),
    ],
    fade: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="How long a lamp takes.")
    ] = None,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Set a thing, and wait for it to confirm."""
    from hearthbeat_cli.client import thing_command

    run_command(json, lambda out: thing_command.set_thing(out, chosen_home(home), words, fade))
