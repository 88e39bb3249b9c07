"""Home Assistant's WebSocket API. A service call succeeds, and does only what the test says."""

import json
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from websockets.asyncio.server import broadcast, serve
from websockets.exceptions import ConnectionClosed

from hearthbeat_hub.home_assistant.mapping.entities import Entity
from tests.support.processes import free_port

TOKEN = "a-long-lived-token"
START = datetime(2026, 1, 1, tzinfo=UTC)


def document(entity_id, state, at=0, **attributes):
    updated = (START + timedelta(seconds=at)).isoformat()
    return {
        "entity_id": entity_id,
        "state": state,
        "attributes": attributes,
        "last_updated": updated,
    }


def entity(*arguments, **attributes):
    return Entity.model_validate(document(*arguments, **attributes))


class FakeHomeAssistant:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.phase = "RUNNING"
        self.hangs = False
        self.is_admin = True
        self.states, self.sources = {}, {}
        self.registries = {"entity": [], "device": [], "area": []}
        self.commands, self.calls = [], []
        self.on_call = lambda: None
        """May report states, and return an error code."""
        self.words = "No."
        self._subscriptions = {}

    def report(self, entity_id, state, at=0, **attributes):
        old = self.states.get(entity_id)
        new = self.states[entity_id] = document(entity_id, state, at, **attributes)
        self.fire("state_changed", entity_id=entity_id, old_state=old, new_state=new)

    def remove(self, entity_id):
        del self.states[entity_id]
        self.fire("state_changed", entity_id=entity_id, new_state=None)

    def fire(self, event_type, **data):
        for (connection, id), kind in self._subscriptions.items():
            if kind == event_type:
                event = {"event_type": event_type, "data": data}
                self.say(connection, json.dumps({"id": id, "type": "event", "event": event}))

    def say(self, connection, text):
        broadcast([connection], text)

    @asynccontextmanager
    async def serving(self):
        async with serve(self._converse, "127.0.0.1", self.port):
            yield self

    async def _converse(self, connection):
        assert connection.request.path == "/api/websocket"
        with suppress(ConnectionClosed):
            await connection.send('{"type": "auth_required"}')
            if json.loads(await connection.recv()) != {"type": "auth", "access_token": TOKEN}:
                await connection.send('{"type": "auth_invalid", "message": "Invalid"}')
                return
            await connection.send('{"type": "auth_ok"}')
            async for text in connection:
                message = json.loads(text)
                self.commands.append(message["type"])
                if not self.hangs:
                    reply = {"id": message["id"], "type": "result"} | self._do(connection, message)
                    await connection.send(json.dumps(reply))

    def _do(self, connection, message):
        result = None
        match message["type"].split("/"):
            case ["ping"]:
                return {"type": "pong"}
            case ["auth", "current_user"]:
                result = {"is_admin": self.is_admin}
            case ["get_config"]:
                result = {"state": self.phase, "unit_system": {"temperature": "°C"}}
            case ["get_states"]:
                result = list(self.states.values())
            case ["subscribe_events"]:
                if not self.is_admin and not message["event_type"].endswith(("changed", "updated")):
                    return {"success": False, "error": {"code": "unauthorized", "message": "No."}}
                self._subscriptions[connection, message["id"]] = message["event_type"]
            case ["unsubscribe_events"]:
                self._subscriptions.pop((connection, message["subscription"]), None)
            case ["entity", "source"]:
                result = self.sources
            case ["config", registry, "list"]:
                result = self.registries[registry.removesuffix("_registry")]
            case ["call_service"]:
                service = f"{message['domain']}.{message['service']}"
                entity_id = message["target"]["entity_id"] if "target" in message else None
                self.calls.append((service, entity_id, message["service_data"]))
                if code := self.on_call():
                    return {"success": False, "error": {"code": code, "message": self.words}}
        return {"success": True, "result": result}
