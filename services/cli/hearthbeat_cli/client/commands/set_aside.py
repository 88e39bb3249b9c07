"""The arguments of the `set-aside` commands."""

from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import JsonFlag, run_command

set_aside_commands = typer.Typer(
    help="See or replay messages that were set aside.", no_args_is_help=True
)


@set_aside_commands.command("list")
def list_set_aside(json: JsonFlag = False) -> None:
    """List the messages that the platform could not handle."""
    from hearthbeat_cli.client import set_aside, sign_in

    run_command(json, lambda out: set_aside.show(out, sign_in.current().api()))


@set_aside_commands.command("replay")
def replay_set_aside(
    ids: Annotated[
        list[str] | None, typer.Argument(help="The messages. All, if none is given.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Try them again. Exits with 1 if any fails."""
    from hearthbeat_cli.client import set_aside, sign_in

    run_command(json, lambda out: set_aside.replay(out, sign_in.current().api(), ids))


@set_aside_commands.command("discard")
def discard_set_aside(
    ids: Annotated[list[str], typer.Argument(help="The messages to forget.")],
    json: JsonFlag = False,
) -> None:
    """Forget messages that will never be handled."""
    from hearthbeat_cli.client import set_aside, sign_in

    run_command(json, lambda out: set_aside.discard(out, sign_in.current().api(), ids))
