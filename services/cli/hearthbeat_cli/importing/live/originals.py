"""Finding the automations that routines came from in Home Assistant, and switching them."""

import asyncio
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from websockets.exceptions import WebSocketException

from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.names import quoted
from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_hub.home_assistant.link import TOKEN_VARIABLE
from hearthbeat_hub.home_assistant.websocket import TokenRefused, signed_in, web_address
from hearthbeat_model.routine import Routine

PATIENCE = timedelta(seconds=30)
_TRUTHS = ("true", "on", "yes", "1", "enable")


@dataclass(frozen=True)
class Original:
    entity_id: str
    is_on: bool
    starts_on: bool
    """Its `initial_state` switches it on whenever Home Assistant starts."""


class HomeAssistantApi:
    """A client for Home Assistant's WebSocket API. Each method raises `Stop` if it fails."""

    def __init__(self, url: str | None) -> None:
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (url and self._token):
            raise Stop(
                Exit.BAD_INPUT,
                "usage",
                "To switch an original, give Home Assistant's address with --home-assistant, and "
                f"an administrator's long-lived access token in {TOKEN_VARIABLE}.",
            )
        try:
            self._url = web_address(url)
        except ValueError as error:
            raise Stop(Exit.BAD_INPUT, "usage", f"--home-assistant: {error}.") from None

    def original_of(self, routine: Routine) -> Original | None:
        """The original, or None if deleted. An id is preferred, as an entity id may be a guess."""
        entity_id, _, id = routine.original.partition("#")
        states = [it for it in self._states() if it["state"] in ("on", "off")]
        by_id = [it for it in states if id and str(it["attributes"].get("id")) == id]
        found = by_id or [it for it in states if it["entity_id"] == entity_id and not id]
        if len(found) > 1:
            told = f"Several automations have the id of {quoted(routine.name)}'s original, {id}."
            raise Stop(Exit.REFUSED, "ambiguous_original", told)
        if not found:
            return None
        config = self._ask("automation/config", entity_id=found[0]["entity_id"])["config"] or {}
        starts_on = str(config.get("initial_state")).lower() in _TRUTHS
        return Original(found[0]["entity_id"], found[0]["state"] == "on", starts_on)

    def switch(self, original: Original, *, on: bool) -> None:
        """Switch an automation. A run under way finishes, so a light it lit still goes off."""
        action = {"service": "turn_on", "service_data": {}}
        if not on:
            action = {"service": "turn_off", "service_data": {"stop_actions": False}}
        target = {"entity_id": original.entity_id}
        self._ask("call_service", domain="automation", target=target, **action)
        # By itself Home Assistant saves states only every 15 minutes, so a power cut would undo
        # this.
        self._ask(
            "call_service",
            domain="homeassistant",
            service="save_persistent_states",
            service_data={},
        )
        states = {it["entity_id"]: it["state"] for it in self._states()}
        if states.get(original.entity_id) != ("on" if on else "off"):
            told = f"Home Assistant did not switch {original.entity_id} {'on' if on else 'off'}."
            raise Stop(Exit.REFUSED, "home_assistant_refused", told)

    def act(self, entity_id: str, service: str, data: Mapping[str, object]) -> None:
        domain, target = domain_of(entity_id), {"entity_id": entity_id}
        self._ask("call_service", domain=domain, service=service, service_data=data, target=target)

    def states(self) -> list[Any]:
        return list(self._ask("get_states"))

    def _states(self) -> list[Any]:
        return [it for it in self.states() if it["entity_id"].startswith("automation.")]

    def _ask(self, kind: str, **arguments: object) -> Any:
        async def converse() -> Any:
            async with (
                asyncio.timeout(PATIENCE.total_seconds()),
                signed_in(self._url, self._token) as connection,
            ):
                await connection.send(json.dumps({"id": 1, "type": kind, **arguments}))
                return json.loads(await connection.recv())

        try:
            answer = asyncio.run(converse())
        except TokenRefused:
            told = f"Home Assistant refused the token in {TOKEN_VARIABLE}."
            raise Stop(Exit.NOT_ALLOWED, "home_assistant_token_refused", told) from None
        except (OSError, WebSocketException, ValueError) as error:
            told = f"No answer from Home Assistant at {self._url} ({str(error) or 'it timed out'})."
            raise Stop(Exit.UNREACHABLE, "home_assistant_down", told) from None
        if answer.get("success"):
            return answer["result"]
        fault = answer.get("error") or {}
        if fault.get("code") == "unauthorized":
            told = f"The token in {TOKEN_VARIABLE} must be an administrator's."
            raise Stop(Exit.NOT_ALLOWED, "home_assistant_token_refused", told)
        told = f"Home Assistant refused: {fault.get('message')}"
        raise Stop(Exit.REFUSED, "home_assistant_refused", told)
