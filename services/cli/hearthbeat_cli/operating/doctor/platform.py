"""Checks of a `hearthbeat up` on this machine, and of its hubs and routes as it sees them."""

from collections.abc import Iterator
from pathlib import Path

from hearthbeat_cli.client import local_platform
from hearthbeat_cli.client.api import Api
from hearthbeat_cli.client.exits import Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.resources import Property, Status
from hearthbeat_cli.client.sign_in import Login
from hearthbeat_cli.operating.doctor.finding import Finding, fault, ok, warning
from hearthbeat_mqtt import client as mqtt

_ITS_LOG = "Its log is in its terminal, or in: journalctl -u hearthbeat"


def findings(folder: Path, *, runs_hub: bool) -> Iterator[Finding]:
    if not local_platform.announced(folder):
        advice = "Start it with `hearthbeat up`, or give its folder with --data."
        yield fault("Platform", f"It is not running in {folder}.", f"{advice} {_ITS_LOG}")
        return
    try:
        api = Login(data=folder).api()
        for _ in api.download("/readyz"):
            pass
        yield ok("Platform", f"It is ready at {api.url}, and has its broker.")
        of_homes = list(_homes(api))
        yield from of_homes
        if runs_hub and not any(it.check == "Hub" for it in of_homes):
            advice = "Start `hearthbeat up` again with its routes, and it makes a new one."
            yield fault("Hub", "The hub that ran here has been removed.", advice)
    except Stop as stop:
        yield fault("Platform", stop.lines[0], _ITS_LOG)


def broker_of(folder: Path) -> mqtt.Broker | None:
    """The plain MQTT port of the platform that is running there."""
    url = local_platform.announced(folder, local_platform.MQTT)
    return mqtt.Broker.parse(url) if url else None


def _homes(api: Api) -> Iterator[Finding]:
    for home in (Home(api, it) for it in api.items(Property, "/properties")):
        name = home.details.name
        if home.details.place_guessed:
            found = f"Where {name} is, and its time zone ({home.zone}), are guesses."
            yield warning("Place", found, "Set them in the console, or with: hearthbeat home edit")
        if not (hub := home.devices.get(home.hub.device_id or "")):
            continue
        if hub.status != Status.ONLINE:
            yield fault("Hub", hub.explanation, "Start it, or read its log.")
        elif troubles := home.attention_to(hub.id):
            # Each explanation already names the route and the cure.
            for it in troubles:
                yield (warning if it.severity == "warning" else fault)("Hub", it.explanation, "")
        else:
            count = len(home.things)
            things = f"{name} has {count} thing{'s' * (count != 1)}"
            yield ok("Hub", f"{hub.name} is online, and reports no route as down. {things}.")
