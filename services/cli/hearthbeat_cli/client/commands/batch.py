"""The arguments of the `batch` commands."""

from pathlib import Path
from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import DeviceKind, JsonFlag, Yes, run_command

batch_commands = typer.Typer(
    help="Make devices in a factory, with their labels.", no_args_is_help=True
)
ConsoleUrl = Annotated[
    str | None,
    typer.Option(
        "--console-url",
        metavar="URL",
        help="Where customers open the console, for the QR codes. By default, where you signed in.",
    ),
]


@batch_commands.command("add")
def add_batch(
    file: Annotated[Path, typer.Argument(help="A CSV or .xlsx file with a column of serials.")],
    model: Annotated[str, typer.Option(help="The product's name.")],
    kind: Annotated[
        DeviceKind, typer.Option(case_sensitive=False, help="The kind of every device.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="A new folder for the credentials and labels. FILE-batch by default."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="The serials' heading, or their column's number.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet, if several have serials.")] = None,
    digits: Annotated[
        int | None,
        typer.Option(min=1, max=64, help="Fill numbers up to this length with leading zeros."),
    ] = None,
    as_is: Annotated[
        bool, typer.Option("--as-is", help="Take serials that look like a mistake, too.")
    ] = False,
    console_url: ConsoleUrl = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the serials that were read.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Make a device for each serial in a spreadsheet, and write their credentials and labels."""
    from hearthbeat_cli.client.factory import batches, serials

    source = serials.SerialsFile(file, column, sheet, digits, as_is)
    if dry_run:
        run_command(json, lambda terminal: batches.preview(terminal, source))
    run_command(json, lambda terminal: batches.add(terminal, source, model, kind, out, console_url))


@batch_commands.command("labels")
def draw_labels(
    file: Annotated[Path, typer.Argument(help="A batch's CSV, from the console or `batch add`.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for the labels. FILE-labels by default.")
    ] = None,
    console_url: ConsoleUrl = None,
    json: JsonFlag = False,
) -> None:
    """Draw the labels of a batch that has been made."""
    from hearthbeat_cli.client.factory import batches

    run_command(json, lambda terminal: batches.draw_labels(terminal, file, out, console_url))


@batch_commands.command("list")
def list_batches(json: JsonFlag = False) -> None:
    """List the batches, newest first."""
    from hearthbeat_cli.client import sign_in
    from hearthbeat_cli.client.factory import batches

    run_command(json, lambda out: batches.show_all(out, sign_in.current().api()))


@batch_commands.command("delete")
def delete_batch(
    id: Annotated[str, typer.Argument(help="The batch's id.")],
    yes: Yes = False,
    json: JsonFlag = False,
) -> None:
    """Delete a batch of which no device has been claimed, and free its serials."""
    from hearthbeat_cli.client import sign_in
    from hearthbeat_cli.client.factory import batches

    run_command(json, lambda out: batches.delete(out, sign_in.current().api(), id, yes=yes))
