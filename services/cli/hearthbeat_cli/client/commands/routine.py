"""The arguments of the `routine` commands."""

from typing import Annotated

import typer

from hearthbeat_cli.client.commands.shared import (
    HomeName,
    JsonFlag,
    Name,
    Yes,
    chosen_home,
    joined_words,
    run_command,
)

routine_commands = typer.Typer(help="Run routines, and keep them in a file.", no_args_is_help=True)


@routine_commands.command("list")
def list_routines(home: HomeName = None, json: JsonFlag = False) -> None:
    """List the routines, with what starts each and whether it can run."""
    from hearthbeat_cli.client import routines

    run_command(json, lambda out: routines.show_all(out, chosen_home(home)))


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
    json: JsonFlag = False,
) -> None:
    """Run a routine, and show what each device did."""
    from hearthbeat_cli.client import runs

    run_command(
        json,
        lambda out: runs.start(
            out, chosen_home(home), joined_words(name), trigger, force=force, wait=wait
        ),
    )


@routine_commands.command("cancel")
def cancel_runs(
    name: Annotated[list[str], typer.Argument(metavar="NAME", help="A routine, or one run's id.")],
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """End a routine's runs that are under way. What was sent stays sent."""
    from hearthbeat_cli.client import runs

    run_command(json, lambda out: runs.cancel(out, chosen_home(home), joined_words(name)))


@routine_commands.command("history")
def show_history(
    name: Annotated[list[str] | None, typer.Argument(help="A routine. None for all.")] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10**6, help="How many runs to show.")
    ] = 20,
    steps: Annotated[bool, typer.Option("--steps", help="Show each action's result.")] = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """List runs, newest first."""
    from hearthbeat_cli.client import runs

    run_command(
        json,
        lambda out: runs.history(
            out, chosen_home(home), joined_words(name), limit, with_steps=steps
        ),
    )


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
    json: JsonFlag = False,
) -> None:
    """Show what a routine would have done last week, or would do. Nothing really happens."""
    from hearthbeat_cli.client import routine_rehearse

    run_command(
        json,
        lambda out: routine_rehearse.rehearse(
            out, chosen_home(home), joined_words(name), file, since, until, with_steps=steps
        ),
    )


@routine_commands.command("export")
def export_routines(
    names: Annotated[list[str] | None, typer.Argument(help="Routines. None for all.")] = None,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Print routines as a file for `apply`."""
    from hearthbeat_cli.client.routine_file import writer

    run_command(json, lambda out: writer.export(out, chosen_home(home), names or ()))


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
    yes: Yes = False,
    home: HomeName = None,
    json: JsonFlag = False,
) -> None:
    """Show how the home's routines differ from a file, and make them match it."""
    from hearthbeat_cli.client import routine_apply

    run_command(
        json,
        lambda out: routine_apply.apply(
            out, chosen_home(home), file, dry_run=dry_run, prune=prune, yes=yes
        ),
    )
