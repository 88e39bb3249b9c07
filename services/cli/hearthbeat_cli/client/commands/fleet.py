"""The arguments of `fleet`."""

from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import JsonFlag, joined_words, run_command


def fleet(
    search: Annotated[
        list[str] | None, typer.Argument(help="A serial, a device, a home or a customer's email.")
    ] = None,
    status: Annotated[str | None, typer.Option(help="online, offline or not_heard_from.")] = None,
    model: Annotated[str | None, typer.Option(help="Only devices of this model.")] = None,
    batch: Annotated[str | None, typer.Option(help="Only those of the batch with this id.")] = None,
    firmware: Annotated[str | None, typer.Option(help="Only those with this version.")] = None,
    json: JsonFlag = False,
) -> None:
    """Show offline rates by firmware, model and batch. With a search or a status, list devices."""
    from hearthbeat_cli.client import fleet, sign_in

    filters = {"status": status, "model": model, "batch": batch, "firmware": firmware}
    run_command(
        json,
        lambda out: fleet.show(
            out, sign_in.current().api(), search=joined_words(search), **filters
        ),
    )
