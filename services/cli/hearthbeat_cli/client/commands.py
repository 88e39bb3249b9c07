"""The commands' arguments. `hearthbeat hub` loads this too, so all else is imported on use."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from hearthbeat_cli.client.exits import Exit, Stop

if TYPE_CHECKING:
    from hearthbeat_cli.client.homes import Home
    from hearthbeat_cli.client.terminal import Terminal

home_commands = typer.Typer(help="List, make or edit homes.", no_args_is_help=True)
device_commands = typer.Typer(help="Add or remove a hub or a device.", no_args_is_help=True)
routine_commands = typer.Typer(help="Run routines, and keep them in a file.", no_args_is_help=True)
variable_commands = typer.Typer(help="See, set or add variables.", no_args_is_help=True)
person_commands = typer.Typer(help="See who is home, or add a person.", no_args_is_help=True)
set_aside_commands = typer.Typer(
    help="See or replay messages that were set aside.", no_args_is_help=True
)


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


Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
HomeName = Annotated[
    str | None,
    typer.Option("--home", envvar="HEARTHBEAT_HOME", help="Its name, if you have several."),
]
# Lists of words, so that a name with spaces needs no quotes.
Name = Annotated[list[str], typer.Argument(metavar="NAME", help="In any letter case; or an id.")]
NewName = Annotated[list[str], typer.Argument(metavar="NAME", help="What to call it.")]


def _run(as_json: bool, work: Callable[["Terminal"], Exit]) -> NoReturn:
    from hearthbeat_cli.client.terminal import Terminal

    out = Terminal(as_json=as_json)
    try:
        code = work(out)
    except Stop as stop:
        out.complain(*stop.lines)
        out.data({"error": {"reason": stop.reason, "detail": str(stop), **stop.facts}})
        code = stop.exit
    raise typer.Exit(code)


def _text(words: list[str] | None) -> str:
    return " ".join(words or ())


def _home(name: str | None) -> "Home":
    from hearthbeat_cli.client import homes, sign_in

    login = sign_in.current()
    api = login.api()
    return homes.Home(api, homes.choose(api, name or login.home))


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
    json: Json = False,
) -> None:
    """Sign in. Not needed where `hearthbeat up` runs in its usual folder."""
    from hearthbeat_cli.client import sign_in

    _run(json, lambda out: sign_in.login(out, url, email, data, home, by_token=token))


def logout(json: Json = False) -> None:
    """End the saved sign-in."""
    from hearthbeat_cli.client import sign_in

    _run(json, sign_in.logout)


def status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to show changes.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Show what is alive, trouble first. Exits with 1 if there is any."""
    from hearthbeat_cli.client import status

    _run(json, lambda out: (status.watch if watch else status.show)(out, _home(home)))


def why(
    name: Name,
    refresh: Annotated[bool, typer.Option("--refresh", help="Ask the thing first.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Explain the status of a thing, a device or a routine."""
    from hearthbeat_cli.client import why

    _run(json, lambda out: why.explain(out, _home(home), _text(name), refresh=refresh))


def readings(
    name: Name,
    field: Annotated[str | None, typer.Option(help="Such as power, or presses.")] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How many days back.")] = 1,
    csv: Annotated[bool, typer.Option("--csv", help="Print every reading.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Show a thing's past readings."""
    from hearthbeat_cli.client import readings

    _run(json, lambda out: readings.show(out, _home(home), _text(name), field, days, as_csv=csv))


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
    json: Json = False,
) -> None:
    """Set a thing, and wait for it to confirm."""
    from hearthbeat_cli.client import setting

    _run(json, lambda out: setting.set_thing(out, _home(home), words, fade))


def fleet(
    search: Annotated[
        list[str] | None, typer.Argument(help="A serial, a device, a home or a customer's email.")
    ] = None,
    status: Annotated[str | None, typer.Option(help="online, offline or not_heard_from.")] = None,
    model: Annotated[str | None, typer.Option(help="Only devices of this model.")] = None,
    batch: Annotated[str | None, typer.Option(help="Only those of the batch with this id.")] = None,
    firmware: Annotated[str | None, typer.Option(help="Only those with this version.")] = None,
    json: Json = False,
) -> None:
    """Show offline rates by firmware, model and batch. With a search or a status, list devices."""
    from hearthbeat_cli.client import fleet, sign_in

    filters = {"status": status, "model": model, "batch": batch, "firmware": firmware}
    _run(
        json, lambda out: fleet.show(out, sign_in.current().api(), search=_text(search), **filters)
    )


@home_commands.command("list")
def list_homes(json: Json = False) -> None:
    """List the homes that you can see."""
    from hearthbeat_cli.client import homes, sign_in

    _run(json, lambda out: homes.show_all(out, sign_in.current().api()))


@home_commands.command("add")
def add_home(
    name: NewName,
    time_zone: Annotated[str, typer.Option(help="Such as Europe/London.")],
    latitude: Annotated[float, typer.Option(help="For sunrise and sunset. South is negative.")],
    longitude: Annotated[float, typer.Option(help="West is negative.")],
    json: Json = False,
) -> None:
    """Make a home, as its owner."""
    from hearthbeat_cli.client import homes, sign_in

    place = time_zone, latitude, longitude
    _run(json, lambda out: homes.add(out, sign_in.current().api(), _text(name), *place))


@home_commands.command("edit")
def edit_home(
    name: Annotated[str | None, typer.Option(help="What to call it.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="Such as Europe/London.")] = None,
    latitude: Annotated[float | None, typer.Option(help="South is negative.")] = None,
    longitude: Annotated[float | None, typer.Option(help="West is negative.")] = None,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Rename a home, or say where it is."""
    from hearthbeat_cli.client import homes

    _run(json, lambda out: homes.edit(out, _home(home), name, time_zone, latitude, longitude))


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
    json: Json = False,
) -> None:
    """Register a device, and show the settings to give it."""
    from hearthbeat_cli.client import devices

    _run(
        json, lambda out: devices.add(out, _home(home), _text(name), kind, grace_seconds, wait=wait)
    )


@device_commands.command("password")
def renew_password(name: Name, home: HomeName = None, json: Json = False) -> None:
    """Replace a device's password, and show its settings again."""
    from hearthbeat_cli.client import devices

    _run(json, lambda out: devices.new_password(out, _home(home), _text(name)))


@device_commands.command("remove")
def remove_device(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Remove a device from the home. One that came with a claim code is released."""
    from hearthbeat_cli.client import devices

    _run(json, lambda out: devices.remove(out, _home(home), _text(name), yes=yes))


@routine_commands.command("list")
def list_routines(home: HomeName = None, json: Json = False) -> None:
    """List the routines, with what starts each and whether it can run."""
    from hearthbeat_cli.client import routines

    _run(json, lambda out: routines.show_all(out, _home(home)))


@routine_commands.command("run")
def run_routine(
    name: Name,
    force: Annotated[
        bool, typer.Option("--force", help="Even if it is disabled or its conditions fail.")
    ] = False,
    trigger: Annotated[
        str | None, typer.Option(metavar="ID", help="As if the trigger with this id had fired.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Stay for the result.")] = True,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Run a routine, and show what each device did."""
    from hearthbeat_cli.client import runs

    _run(
        json, lambda out: runs.start(out, _home(home), _text(name), trigger, force=force, wait=wait)
    )


@routine_commands.command("cancel")
def cancel_runs(
    name: Annotated[list[str], typer.Argument(metavar="NAME", help="A routine, or one run's id.")],
    home: HomeName = None,
    json: Json = False,
) -> None:
    """End a routine's runs that are under way. What was sent stays sent."""
    from hearthbeat_cli.client import runs

    _run(json, lambda out: runs.cancel(out, _home(home), _text(name)))


@routine_commands.command("history")
def show_history(
    name: Annotated[list[str] | None, typer.Argument(help="A routine. None for all.")] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10**6, help="How many runs to show.")
    ] = 20,
    steps: Annotated[bool, typer.Option("--steps", help="Show each action's result.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """List runs, newest first."""
    from hearthbeat_cli.client import runs

    _run(json, lambda out: runs.history(out, _home(home), _text(name), limit, with_steps=steps))


@routine_commands.command("rehearse")
def rehearse_routine(
    name: Annotated[
        list[str] | None, typer.Argument(help="A saved routine, or with --file, one in the file.")
    ] = None,
    file: Annotated[
        str | None,
        typer.Option("--file", "-f", metavar="FILE", help="YAML as for apply. Nothing is saved."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option("--from", metavar="TIME", help="Such as -3d, now or 2030-01-31 18:00."),
    ] = None,
    until: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="Such as now, +1w or 2030-02-01.")
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show each run's steps.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Show what a routine would have done last week, or would do. Nothing really happens."""
    from hearthbeat_cli.client import rehearsing

    _run(
        json,
        lambda out: rehearsing.rehearse(
            out, _home(home), _text(name), file, since, until, with_steps=steps
        ),
    )


@routine_commands.command("export")
def export_routines(
    names: Annotated[list[str] | None, typer.Argument(help="Routines. None for all.")] = None,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Print routines as a file for `apply`."""
    from hearthbeat_cli.client.routine_file import writing

    _run(json, lambda out: writing.export(out, _home(home), names or ()))


@routine_commands.command("apply")
def apply_routines(
    file: Annotated[str, typer.Argument(metavar="FILE", help="YAML, or - for standard input.")],
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Only show the changes. Exits with 1 if there are any."),
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete what the file's sections do not list.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Show how the home's routines differ from a file, and make them match it."""
    from hearthbeat_cli.client import applying

    _run(
        json,
        lambda out: applying.apply(out, _home(home), file, dry_run=dry_run, prune=prune, yes=yes),
    )


@variable_commands.command("list")
def list_variables(home: HomeName = None, json: Json = False) -> None:
    """List the variables, with their values."""
    from hearthbeat_cli.client import own_things

    _run(json, lambda out: own_things.list_variables(out, _home(home)))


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
    json: Json = False,
) -> None:
    """Make a variable, which the hub then holds."""
    from hearthbeat_cli.client import own_things

    given = {"type": type, "initial": initial, "min": min, "max": max, "unit": unit}
    _run(
        json,
        lambda out: own_things.add_variable(out, _home(home), _text(name), choice or (), given),
    )


# So that a negative number is not taken for an option.
@variable_commands.command("set", context_settings={"ignore_unknown_options": True})
def set_variable(
    name: Name,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="In quotes, if it has spaces.")],
    by: Annotated[bool, typer.Option("--by", help="Add VALUE to a number.")] = False,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Set a variable, and wait for the hub to confirm it."""
    from hearthbeat_cli.client import own_things

    _run(json, lambda out: own_things.set_variable(out, _home(home), _text(name), value, by=by))


@person_commands.command("list")
def list_people(home: HomeName = None, json: Json = False) -> None:
    """List the people, and where each is."""
    from hearthbeat_cli.client import own_things

    _run(json, lambda out: own_things.list_people(out, _home(home)))


@person_commands.command("add")
def add_person(
    name: NewName,
    member: Annotated[str | None, typer.Option(help="Their account's address.")] = None,
    follows: Annotated[
        str | None, typer.Option(help="A Home Assistant person, in place of a phone.")
    ] = None,
    home: HomeName = None,
    json: Json = False,
) -> None:
    """Add a person, and show the address for their phone."""
    from hearthbeat_cli.client import own_things

    _run(json, lambda out: own_things.add_person(out, _home(home), _text(name), member, follows))


@person_commands.command("phone")
def renew_phone(name: Name, home: HomeName = None, json: Json = False) -> None:
    """Replace the address for a person's phone, and show it."""
    from hearthbeat_cli.client import own_things

    _run(json, lambda out: own_things.new_phone(out, _home(home), _text(name)))


@set_aside_commands.command("list")
def list_set_aside(json: Json = False) -> None:
    """List the messages that the platform could not handle."""
    from hearthbeat_cli.client import set_aside, sign_in

    _run(json, lambda out: set_aside.show(out, sign_in.current().api()))


@set_aside_commands.command("replay")
def replay_set_aside(
    ids: Annotated[
        list[str] | None, typer.Argument(help="The messages. All, if none is given.")
    ] = None,
    json: Json = False,
) -> None:
    """Try them again. Exits with 1 if any fails."""
    from hearthbeat_cli.client import set_aside, sign_in

    _run(json, lambda out: set_aside.replay(out, sign_in.current().api(), ids))


@set_aside_commands.command("discard")
def discard_set_aside(
    ids: Annotated[list[str], typer.Argument(help="The messages to forget.")], json: Json = False
) -> None:
    """Forget messages that will never be handled."""
    from hearthbeat_cli.client import set_aside, sign_in

    _run(json, lambda out: set_aside.discard(out, sign_in.current().api(), ids))
