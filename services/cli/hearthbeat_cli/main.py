"""The `hearthbeat` command. Each subcommand imports what it needs only when it runs."""

import errno
import sys
from typing import Annotated

import typer

from hearthbeat_cli import plain_help
from hearthbeat_cli.client.commands import things
from hearthbeat_cli.client.commands.batch import batch_commands
from hearthbeat_cli.client.commands.device import device_commands
from hearthbeat_cli.client.commands.fleet import fleet
from hearthbeat_cli.client.commands.home import home_commands
from hearthbeat_cli.client.commands.login import login, logout
from hearthbeat_cli.client.commands.person import person_commands
from hearthbeat_cli.client.commands.routine import routine_commands
from hearthbeat_cli.client.commands.set_aside import set_aside_commands
from hearthbeat_cli.client.commands.variable import variable_commands
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.importing.command import import_commands
from hearthbeat_cli.operating import commands as operating
from hearthbeat_connector.command import home_assistant
from hearthbeat_hub.command import hub
from hearthbeat_relay.command import relay

plain_help.use()
app = typer.Typer(
    help="A smart-home back end with device status that you can trust.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hearthbeat {version('hearthbeat')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


for command in operating.COMMANDS:
    app.command(rich_help_panel="Run the platform")(command)
app.add_typer(operating.service_commands, name="service", rich_help_panel="Run the platform")
app.add_typer(batch_commands, name="batch", rich_help_panel="Run the platform")
app.command(rich_help_panel="Run the platform")(fleet)
app.add_typer(set_aside_commands, name="set-aside", rich_help_panel="Run the platform")

for use in (things.status, things.why, things.readings, login, logout):
    app.command(rich_help_panel="Use a home")(use)
app.command("set", rich_help_panel="Use a home")(things.set_thing)
app.add_typer(routine_commands, name="routine", rich_help_panel="Use a home")
app.add_typer(variable_commands, name="variable", rich_help_panel="Use a home")
app.add_typer(person_commands, name="person", rich_help_panel="Use a home")
app.add_typer(device_commands, name="device", rich_help_panel="Use a home")
app.add_typer(home_commands, name="home", rich_help_panel="Use a home")
app.add_typer(import_commands, name="import", rich_help_panel="Use a home")

connector = typer.Typer(help="Bring another system's things into a home.", no_args_is_help=True)
connector.command()(home_assistant)
app.command(rich_help_panel="Run in the home")(hub)
app.command(rich_help_panel="Run in the home")(relay)
app.add_typer(connector, name="connector", rich_help_panel="Run in the home")


def main() -> None:
    try:
        app(prog_name="hearthbeat")
    except Failure as failure:
        sys.exit(f"hearthbeat: {failure}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        sys.exit(f"hearthbeat: A disk is full ({error}). Free some space, then try again.")
