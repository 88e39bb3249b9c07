"""The arguments of the `variable` commands."""

from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import (
    HomeName,
    JsonFlag,
    Name,
    NewName,
    chosen_home,
    joined_words,
    run_command,
)

variable_commands = typer.Typer(help="See, set or add variables.", no_args_is_help=True)


@variable_commands.command("list")
def list_variables(home: HomeName = None, json: JsonFlag = False) -> None:
    """List the variables, with their values."""
    from hearthbeat_cli.client import variables_and_people

    run_command(json, lambda out: variables_and_people.list_variables(out, chosen_home(home)))


@variable_commands.command("add")
def add_variable(
    name: NewName,
    type: Annotated[str | None, typer.Option(help="boolean, number, text or time.")] = None,
    choice: Annotated[list[str] | None, typer.Option(help="Repeat it, in place of --type.")] = None,
    initial: Annotated[str | None, typer.Option(help="Its first value.")] = None,
    min: Annotated[str | None, typer.Option(help="A number's lowest value.")] = None,
    max: Annotated[str | None, typer.Option(help="A number's highest value.")] = None,
    unit: Annotated[str | None, typer.Option(help="A number's unit.")] = None,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Make a variable, which the hub then holds."""
    from hearthbeat_cli.client import variables_and_people

    given = {"type": type, "initial": initial, "min": min, "max": max, "unit": unit}
    run_command(
        json,
        lambda out: variables_and_people.add_variable(
            out, chosen_home(home), joined_words(name), choice or (), given
        ),
    )


# So that a negative number is not taken for an option.
@variable_commands.command("set", context_settings={"ignore_unknown_options": True})
def set_variable(
    name: Name,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="In quotes, if it has spaces.")],
    by: Annotated[bool, typer.Option("--by", help="Add VALUE to a number.")] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Set a variable, and wait for the hub to confirm it."""
    from hearthbeat_cli.client import variables_and_people

    run_command(
        json,
        lambda out: variables_and_people.set_variable(
            out, chosen_home(home), joined_words(name), value, by=by
        ),
    )
