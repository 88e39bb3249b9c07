"""The arguments of `login` and `logout`."""

from pathlib import Path
from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import JsonFlag, run_command


def login(
    url: Annotated[
        str | None,
        typer.Argument(help="The platform's address, or a sign-in link. None for this machine's."),
    ] = None,
    email: Annotated[str | None, typer.Option(help="The password is asked for.")] = None,
    token: Annotated[
        bool, typer.Option("--token", help="Ask for an API token instead of a password.")
    ] = False,
    data: Annotated[
        Path | None, typer.Option(help="The data folder of a `hearthbeat up` on this machine.")
    ] = None,
    home: Annotated[str | None, typer.Option(help="The home for later commands to use.")] = None,
    json: JsonFlag = False,
) -> None:
    """Sign in. Not needed where `hearthbeat up` runs in its usual folder."""
    from hearthbeat_cli.client import sign_in

    run_command(json, lambda out: sign_in.login(out, url, email, data, home, by_token=token))


def logout(json: JsonFlag = False) -> None:
    """End the saved sign-in."""
    from hearthbeat_cli.client import sign_in

    run_command(json, sign_in.logout)
