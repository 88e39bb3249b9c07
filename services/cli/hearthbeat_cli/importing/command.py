"""The arguments of `hearthbeat import`.

`hearthbeat hub` loads this module too, so each command imports its code only when it runs.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearthbeat_cli.client.commands.shared import HomeName, JsonFlag, chosen_home, run_command
from hearthbeat_cli.client.exits import Exit, Stop

if TYPE_CHECKING:
    from hearthbeat_cli.client.terminal import Terminal

import_commands = typer.Typer(help="Bring automations over as routines.", no_args_is_help=True)

RoutineNames = Annotated[
    list[str], typer.Argument(metavar="NAME...", help="Imported routines, each in quotes.")
]
Address = Annotated[
    str | None,
    typer.Option(
        "--home-assistant",
        envvar="HEARTHBEAT_HOME_ASSISTANT",
        metavar="URL",
        help="Its address. An administrator's token goes in HEARTHBEAT_HOME_ASSISTANT_TOKEN.",
    ),
]
Together = Annotated[
    bool, typer.Option("--together", help="With the routines that cannot stay behind.")
]


@import_commands.command("home-assistant")
def home_assistant(
    path: Annotated[Path, typer.Argument(metavar="DIR", help="Its configuration folder.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The routines file to write.")
    ] = Path("home-assistant-routines.yaml"),
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only tell how each would fit.")
    ] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Ask no platform: take each entity to be a thing.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace edits to the file and to shadow routines.")
    ] = False,
    variables: Annotated[
        bool, typer.Option("--variables", help="Make helpers variables, even if the hub has them.")
    ] = False,
    secrets: Annotated[bool, typer.Option("--secrets", help="Read secrets.yaml.")] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Write Home Assistant's automations to a routines file, and apply it in shadow."""
    from hearthbeat_cli.importing.folder import read_folder
    from hearthbeat_cli.importing.live.import_into_home import bring
    from hearthbeat_cli.importing.offline_directory import OfflineDirectory
    from hearthbeat_cli.importing.report import show
    from hearthbeat_cli.importing.translation import translate

    def work(out: "Terminal") -> Exit:
        if offline and not dry_run:
            raise Stop(Exit.BAD_INPUT, "usage", "--offline can only tell. Add --dry-run.")
        folder = read_folder(path, secrets=secrets)
        if offline:
            show(translate(folder, OfflineDirectory(folder)).items, folder.problems, out)
            return Exit.FINE
        options = {"dry_run": dry_run, "overwrite": overwrite, "variables": variables}
        return bring(out, chosen_home(home), folder, output, **options)

    run_command(json, work)


@import_commands.command("go-live")
def go_live(
    names: RoutineNames,
    url: Address = None,
    together: Together = False,
    keep_variables: Annotated[
        bool, typer.Option("--keep-variables", help="Do not give them Home Assistant's values.")
    ] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Make an imported routine live, and switch off its original in Home Assistant."""
    from hearthbeat_cli.importing.live.handover import go_live
    from hearthbeat_cli.importing.live.originals import HomeAssistantApi

    options = {"together": together, "keep_variables": keep_variables}
    run_command(
        json, lambda out: go_live(out, chosen_home(home), HomeAssistantApi(url), names, **options)
    )


@import_commands.command("hand-back")
def hand_back(
    names: RoutineNames,
    url: Address = None,
    together: Together = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Put an imported routine back in shadow, and switch its original on again."""
    from hearthbeat_cli.importing.live.handover import hand_back
    from hearthbeat_cli.importing.live.originals import HomeAssistantApi

    run_command(
        json,
        lambda out: hand_back(
            out, chosen_home(home), HomeAssistantApi(url), names, together=together
        ),
    )
