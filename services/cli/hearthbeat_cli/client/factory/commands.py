"""The arguments of `batch`, and of `device claim`, `release` and `retire`."""

from pathlib import Path
from typing import Annotated

import typer

from hearthbeat_cli.client.commands import (
    DeviceKind,
    HomeName,
    Json,
    Name,
    _home,
    _run,
    _text,
    device_commands,
)

batch_commands = typer.Typer(
    help="Make devices in a factory, with their labels.", no_args_is_help=True
)

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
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
    json: Json = False,
) -> None:
    """Make a device for each serial in a spreadsheet, and write their credentials and labels."""
    from hearthbeat_cli.client.factory import batches, serials

    source = serials.Source(file, column, sheet, digits, as_is)
    if dry_run:
        _run(json, lambda terminal: batches.preview(terminal, source))
    _run(json, lambda terminal: batches.add(terminal, source, model, kind, out, console_url))


@batch_commands.command("labels")
def draw_labels(
    file: Annotated[Path, typer.Argument(help="A batch's CSV, from the console or `batch add`.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for the labels. FILE-labels by default.")
    ] = None,
    console_url: ConsoleUrl = None,
    json: Json = False,
) -> None:
    """Draw the labels of a batch that has been made."""
    from hearthbeat_cli.client.factory import batches

    _run(json, lambda terminal: batches.draw_labels(terminal, file, out, console_url))


@batch_commands.command("list")
def list_batches(json: Json = False) -> None:
    """List the batches, newest first."""
    from hearthbeat_cli.client import sign_in
    from hearthbeat_cli.client.factory import batches

    _run(json, lambda out: batches.show_all(out, sign_in.current().api()))


@batch_commands.command("delete")
def delete_batch(
    id: Annotated[str, typer.Argument(help="The batch's id.")], yes: Yes = False, json: Json = False
) -> None:
    """Delete a batch of which no device has been claimed, and free its serials."""
    from hearthbeat_cli.client import sign_in
    from hearthbeat_cli.client.factory import batches

    _run(json, lambda out: batches.delete(out, sign_in.current().api(), id, yes=yes))


@device_commands.command("claim")
def claim_device(
    code: Annotated[
        list[str], typer.Argument(metavar="CODE", help="From its label, or its QR code's link.")
    ],
    name: Annotated[str | None, typer.Option(help="Its model and serial by default.")] = None,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Add a device that came with a claim code."""
    from hearthbeat_cli.client.factory import claims

    _run(json, lambda out: claims.claim(out, _home(home), _text(code), name))


@device_commands.command("release")
def release_device(name: Name, yes: Yes = False, home: HomeName = None, json: Json = False) -> None:
    """Free a claimed device for its next owner."""
    from hearthbeat_cli.client.factory import claims

    _run(json, lambda out: claims.release(out, _home(home), _text(name), yes=yes))


@device_commands.command("retire")
def retire_device(
    id: Annotated[str, typer.Argument(help="The device's id.")],
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Remove a factory device for good. For staff."""
    from hearthbeat_cli.client import sign_in
    from hearthbeat_cli.client.factory import claims

    _run(json, lambda out: claims.retire(out, sign_in.current().api(), id, yes=yes))
