"""`hearthbeat connector home-assistant`."""

from pathlib import Path
from typing import Annotated, Any

import typer

_Filters = list[str] | None


def _address(given: str) -> str:
    from hearthbeat_hub.home_assistant.websocket import web_address

    try:
        return web_address(given)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _trimmed(given: str | None) -> str | None:
    return given and given.strip()


def _filters(context: typer.Context, option: typer.CallbackParam, given: _Filters) -> _Filters:
    """Typer splits a variable at spaces, which the names of areas hold."""
    source = context.get_parameter_source(option.name or "")
    return [" ".join(given)] if given and source and source.name == "ENVIRONMENT" else given


def _option(name: str, text: str, metavar: str = "TEXT", **more: Any) -> Any:
    variable = f"HEARTHBEAT_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=text, metavar=metavar, **more)


def _text(name: str, text: str) -> Any:
    return _option(name, text, callback=_trimmed)


def home_assistant(
    url: Annotated[str, _option("url", "Hearthbeat's address.", "URL", callback=_address)],
    app_id: Annotated[str, _text("app-id", "The developer app's App ID.")],
    app_secret: Annotated[str, _text("app-secret", "Its secret.")],
    home_assistant_url: Annotated[
        str, _option("home-assistant-url", "Home Assistant's address.", "URL", callback=_address)
    ],
    home_assistant_token: Annotated[
        str, _text("home-assistant-token", "A long-lived access token.")
    ],
    home_id: Annotated[
        str | None, _text("property-id", "Needed if several homes installed the app.")
    ] = None,
    include: Annotated[
        _Filters,
        _option("include", "Only these: light,*.hall,area:den", "FILTERS", callback=_filters),
    ] = None,
    exclude: Annotated[
        _Filters, _option("exclude", "Leave these out.", "FILTERS", callback=_filters)
    ] = None,
    mapping: Annotated[
        Path | None,
        _option(
            "mapping", "YAML that describes coffee machines.", "FILE", exists=True, dir_okay=False
        ),
    ] = None,
    tts: Annotated[str | None, _text("tts", "The tts entity that speaks; else the first.")] = None,
    alarm_code: Annotated[str | None, _text("alarm-code", "For panels that need one.")] = None,
) -> None:
    """Bring Home Assistant's entities into a home."""
    import asyncio
    import logging
    import signal
    from contextlib import suppress

    from hearthbeat_connector.client import Connector, Refused
    from hearthbeat_connector.home_assistant import mapping_file
    from hearthbeat_connector.home_assistant.bridge import Bridge
    from hearthbeat_connector.home_assistant.things import Choices, patterns

    try:
        machines = mapping_file.parse(mapping.read_bytes()) if mapping else ()
    except mapping_file.MappingError as error:
        typer.echo(f"{mapping}: {error}", err=True)
        raise typer.Exit(2) from None
    choices = Choices(
        patterns(include or ()),
        patterns(exclude or ()),
        machines,
        tts.lower() if tts else None,
        alarm_code,
    )
    connector = Connector(url, app_id, app_secret, home_id)

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)

    async def serve() -> None:
        bridge = Bridge(connector, home_assistant_url, home_assistant_token, choices)
        running = asyncio.create_task(bridge.run())
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running

    try:
        asyncio.run(serve())
    except Refused as refusal:
        typer.echo(refusal, err=True)
        raise typer.Exit(1) from None
