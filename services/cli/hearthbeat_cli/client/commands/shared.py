"""The argument types and helpers that several groups of commands share."""

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from hearthbeat_cli.client.exits import Exit, Stop

if TYPE_CHECKING:
    from hearthbeat_cli.client.homes import Home
    from hearthbeat_cli.client.terminal import Terminal


class DeviceKind(StrEnum):
    HUB = "hub"
    TASMOTA = "tasmota"
    ESPHOME = "esphome"
    SHELLY = "shelly"
    WLED = "wled"
    GENERIC = "generic"
    NODE = "node"
    BATTERY = "battery"
    RELAY = "relay"


JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
HomeName = Annotated[
    str | None,
    typer.Option("--home", envvar="HEARTHBEAT_HOME", help="Its name, if you have several."),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
# Lists of words, so that a name with spaces needs no quotes.
Name = Annotated[list[str], typer.Argument(metavar="NAME", help="In any letter case; or an id.")]
NewName = Annotated[list[str], typer.Argument(metavar="NAME", help="What to call it.")]


def run_command(as_json: bool, work: Callable[["Terminal"], Exit]) -> NoReturn:
    """Do a command's work, print any `Stop` as an error, and exit with the resulting code."""
    from hearthbeat_cli.client.terminal import Terminal

    out = Terminal(as_json=as_json)
    try:
        code = work(out)
    except Stop as stop:
        out.complain(*stop.lines)
        out.data({"error": {"reason": stop.reason, "detail": str(stop), **stop.facts}})
        code = stop.exit
    raise typer.Exit(code)


def joined_words(words: list[str] | None) -> str:
    return " ".join(words or ())


def chosen_home(name: str | None) -> "Home":
    """The home with this name, or else the one saved at login, or else the user's only home."""
    from hearthbeat_cli.client import homes, sign_in

    login = sign_in.current()
    api = login.api()
    return homes.Home(api, homes.choose(api, name or login.home))
