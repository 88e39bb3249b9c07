"""The arguments of the `device` commands."""

from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import (
    DeviceKind,
    HomeName,
    JsonFlag,
    Name,
    NewName,
    Yes,
    chosen_home,
    joined_words,
    run_command,
)

device_commands = typer.Typer(help="Add or remove a hub or a device.", no_args_is_help=True)


@device_commands.command("add")
def add_device(
    name: NewName,
    kind: Annotated[
        DeviceKind,
        typer.Option(case_sensitive=False, help="What it is, which decides how it is judged."),
    ],
    grace_seconds: Annotated[
        int | None, typer.Option(help="How long it may be silent, if not as its kind.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Stay until it is online.")] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Register a device, and show the settings to give it."""
    from hearthbeat_cli.client import devices

    run_command(
        json,
        lambda out: devices.add(
            out, chosen_home(home), joined_words(name), kind, grace_seconds, wait=wait
        ),
    )


@device_commands.command("password")
def renew_password(name: Name, home: HomeName = None, json: JsonFlag = False) -> None:
    """Replace a device's password, and show its settings again."""
    from hearthbeat_cli.client import devices

    run_command(json, lambda out: devices.new_password(out, chosen_home(home), joined_words(name)))


@device_commands.command("remove")
def remove_device(
    name: Name,
    yes: Yes = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Remove a device from the home. One that came with a claim code is released."""
    from hearthbeat_cli.client import devices

    run_command(
        json, lambda out: devices.remove(out, chosen_home(home), joined_words(name), yes=yes)
    )


@device_commands.command("claim")
def claim_device(
    code: Annotated[
        list[str], typer.Argument(metavar="CODE", help="From its label, or its QR code's link.")
    ],
    name: Annotated[str | None, typer.Option(help="Its model and serial by default.")] = None,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Add a device that came with a claim code."""
    from hearthbeat_cli.client.factory import claims

    run_command(json, lambda out: claims.claim(out, chosen_home(home), joined_words(code), name))


@device_commands.command("release")
def release_device(
    name: Name, yes: Yes = False, home: HomeName = None, json: JsonFlag = False
) -> None:
    """Free a claimed device for its next owner."""
    from hearthbeat_cli.client.factory import claims

    run_command(
        json, lambda out: claims.release(out, chosen_home(home), joined_words(name), yes=yes)
    )


@device_commands.command("retire")
def retire_device(
    id: Annotated[str, typer.Argument(help="The device's id.")],
    yes: Yes = False,
    json: JsonFlag = False,
) -> None:
    """Remove a factory device for good. For staff."""
    from hearthbeat_cli.client import sign_in
    from hearthbeat_cli.client.factory import claims

    run_command(json, lambda out: claims.retire(out, sign_in.current().api(), id, yes=yes))
