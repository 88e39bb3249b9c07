"""The arguments of the `person` commands."""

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

person_commands = typer.Typer(help="See who is home, or add a person.", no_args_is_help=True)


@person_commands.command("list")
def list_people(home: HomeName = None, json: JsonFlag = False) -> None:
    """List the people, and where each is."""
    from hearthbeat_cli.client import variables_and_people

    run_command(json, lambda out: variables_and_people.list_people(out, chosen_home(home)))


@person_commands.command("add")
def add_person(
    name: NewName,
    member: Annotated[str | None, typer.Option(help="Their account's address.")] = None,
    follows: Annotated[
        str | None, typer.Option(help="A Home Assistant person, in place of a phone.")
    ] = None,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Add a person, and show the address for their phone."""
    from hearthbeat_cli.client import variables_and_people

    run_command(
        json,
        lambda out: variables_and_people.add_person(
            out, chosen_home(home), joined_words(name), member, follows
        ),
    )


@person_commands.command("phone")
def renew_phone(name: Name, home: HomeName = None, json: JsonFlag = False) -> None:
    """Replace the address for a person's phone, and show it."""
    from hearthbeat_cli.client import variables_and_people

    run_command(
        json, lambda out: variables_and_people.new_phone(out, chosen_home(home), joined_words(name))
    )
