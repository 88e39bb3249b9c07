"""The options that give a hub its routes, for every command that runs or checks a hub."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hearthbeat_hub.link import Link

Zigbee2Mqtt = Annotated[
    list[str] | None,
    typer.Option(
        "--zigbee2mqtt",
        envvar="HEARTHBEAT_ZIGBEE2MQTT",
        metavar="URL",
        help="Zigbee2MQTT's broker: mqtt://USER:PASSWORD@HOST:PORT/BASE. "
        "The user and the base topic may be left out. Repeat it for each Zigbee2MQTT.",
    ),
]
Mqtt = Annotated[
    list[str] | None,
    typer.Option(
        "--mqtt",
        envvar="HEARTHBEAT_MQTT",
        metavar="URL",
        help="A broker on which devices announce themselves: "
        "mqtt://USER:PASSWORD@HOST:PORT/PREFIX. "
        "The user and the discovery prefix may be left out.",
    ),
]
HomeAssistant = Annotated[
    list[str] | None,
    typer.Option(
        "--home-assistant",
        envvar="HEARTHBEAT_HOME_ASSISTANT",
        metavar="URL",
        help="Home Assistant's address, http://HOST:PORT. "
        "Its long-lived access token goes in HEARTHBEAT_HOME_ASSISTANT_TOKEN.",
    ),
]

# The package that implements each option. A device that two routes see belongs to the earlier one.
_PACKAGES = {
    "--zigbee2mqtt": "zigbee",
    "--mqtt": "discovery",
    "--home-assistant": "home_assistant",
}


@dataclass(frozen=True, repr=False)
class RouteUrls:
    by_option: dict[str, list[str]]

    @classmethod
    def given(cls, *values: Sequence[str] | None) -> "RouteUrls":
        """From the three options' values, in the order above."""
        # A variable's value is split at every space, also one inside a base topic or a password.
        joined = (" ".join(value or ()).strip() for value in values)
        urls = (re.split(r"\s+(?=\w+://)", text) if text else [] for text in joined)
        return cls(dict(zip(_PACKAGES, urls, strict=True)))

    def __bool__(self) -> bool:
        return any(self.by_option.values())

    def variables(self) -> dict[str, str]:
        """The routes as environment variables, which keeps passwords off a child's command line."""
        return {
            f"HEARTHBEAT{option[1:].replace('-', '_').upper()}": " ".join(urls)
            for option, urls in self.by_option.items()
        }

    def are_from_variables(self) -> bool:
        return self == RouteUrls.given(*(os.environ.get(it, "").split() for it in self.variables()))

    def links(self, hub_id: str = "hub") -> list["Link"]:
        """Make a link for each URL. Only the drivers in use are imported, to keep the hub small."""
        from hearthbeat_hub.routes import MOST_ROUTES

        links: dict[str, Link] = {}
        for option, urls in self.by_option.items():
            if not urls:
                continue
            module = import_module(f"hearthbeat_hub.{_PACKAGES[option]}.link")
            try:
                for link in module.links(urls, hub_id):
                    if links.setdefault(link.name, link) is not link:
                        raise ValueError(f"{link.name} is given twice")
            except ValueError as error:
                raise typer.BadParameter(str(error), param_hint=option) from None
        if not 0 < len(links) <= MOST_ROUTES:
            advice = f"the hub needs 1 to {MOST_ROUTES} routes"
            raise typer.BadParameter(advice, param_hint=" or ".join(_PACKAGES))
        return list(links.values())
