"""`hearthbeat relay`."""

from typing import Annotated

import typer

OPEN_FILES = 4096


def relay(
    platform: Annotated[
        str,
        typer.Option(
            envvar="HEARTHBEAT_PLATFORM",
            metavar="URL",
            help="mqtt(s)://ID:PASSWORD@HOST:PORT, from a device of kind relay.",
        ),
    ],
    mapping: Annotated[
        str,
        typer.Option(
            envvar="HEARTHBEAT_MAPPING",
            metavar="FILE|URL",
            help="A JSON list of {address, platform_device_id, voice_enabled}.",
        ),
    ],
) -> None:
    """Speak for old hub boards that answer HTTP and cannot keep an MQTT session."""
    import asyncio
    import logging
    import resource
    import signal

    from hearthbeat_mqtt.client import Broker
    from hearthbeat_relay import http_get
    from hearthbeat_relay.mapping import MappingError
    from hearthbeat_relay.relay import Relay

    try:
        broker = Broker.parse(platform)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--platform") from None
    if not (relay_id := broker.username) or not broker.password:
        raise typer.BadParameter("it needs the relay's ID:PASSWORD@", param_hint="--platform")

    async def run() -> None:
        task = asyncio.current_task()
        assert task is not None
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        async with http_get.client() as http:
            await Relay(broker, relay_id, mapping.strip(), http).run()

    # Each probe is a socket, and a board that gets none would read as dead.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        asyncio.run(run())
    except MappingError as error:
        raise typer.BadParameter(str(error), param_hint="--mapping") from None
    except asyncio.CancelledError:
        raise typer.Exit from None
