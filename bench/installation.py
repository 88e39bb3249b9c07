"""A real `hearthbeat up` with a hub, a home and as large a past as is asked for."""

import asyncio
import os
import sqlite3
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from subprocess import Popen
from typing import Any

from bench import home
from bench.figures import Usage
from hearthbeat_chassis.ids import new_id
from hearthbeat_model.topics import topic_prefix
from tests.connector.fake_home_assistant import TOKEN
from tests.support import servers
from tests.support.platform import Platform, hub
from tests.support.processes import child, free_port
from tests.support.waiting import wait_for

DEVICES_PER_HOME = 1000


class Installation:
    def __init__(self, stack: ExitStack, folder: Path, size: int) -> None:
        """`size` is the number of registered devices, and of past runs."""
        self.home_broker: int = stack.enter_context(servers.mosquitto(folder))
        self.platform: Platform = stack.enter_context(Platform(folder))
        self.api = self.platform.api
        stack.enter_context(child([sys.executable, "-m", "bench.home", self.home_broker]))
        self._home = self.api.new_home()
        self.hub = stack.enter_context(self._hub_with_three_routes(folder))
        self.routines = self._add_routines()
        run = self.api.call("POST", f"/routines/{self.routines[0]}/run", {})
        assert self.api.finished(run["id"])["status"] == "succeeded"
        self.homes = [self.api.new_home() for _ in range(size // DEVICES_PER_HOME)]
        model = self.api.new_device(self.homes[0], "generic")["mqtt"]

        self.platform.stop()
        self.devices = self._copy_device(model, size)
        self._copy_run(size)
        self.platform.start()

    def usage(self) -> Usage:
        return Usage(self.platform.process.pid)

    async def read(self, path: str) -> Any:
        return await asyncio.to_thread(self.api.read, path)

    def until_the_hub_is_back(self) -> None:
        """A refresh is answered only by a hub that is connected now."""
        path = f"/endpoints/{self._things()['lamp_0']}/refresh"
        wait_for(lambda: self.api.call("POST", path)["check"]["result"] == "answered", interval=1)

    @contextmanager
    def _hub_with_three_routes(self, folder: Path) -> Iterator[Popen[bytes]]:
        device, broker, port = self.api.new_device(self._home, "hub"), self.home_broker, free_port()
        more = [f"--mqtt=mqtt://127.0.0.1:{broker}", f"--home-assistant=http://127.0.0.1:{port}"]
        env = os.environ | {"HEARTHBEAT_HOME_ASSISTANT_TOKEN": TOKEN}
        with (
            child([sys.executable, "-m", "bench.other_routes", broker, port]),
            (folder / "hub.log").open("w") as log,
            hub(folder / "hub", device, broker, *more, env=env, stderr=log) as process,
        ):
            yield process

    def _things(self) -> dict[str, str]:
        return {e["name"]: e["id"] for e in self.api.items(f"/properties/{self._home}/endpoints")}

    def _add_routines(self) -> list[str]:
        wait_for(lambda: len(self._things()) == home.THINGS, interval=1)
        ids, routines = self._things(), []
        for n in range(home.ROUTINES):
            motion = {"thingId": ids[f"motion_{n}"], "field": "sensor.occupancy"}
            routine = {
                "name": f"Lamp {n}",
                "when": [
                    {"kind": "state", **motion, "op": "eq", "value": True},
                    {"kind": "button", "thingId": ids[f"remote_{n}"], "action": "single"},
                ],
                "do": [{"kind": "thing", "thingId": ids[f"lamp_{n}"], "set": {"light.on": True}}],
            }
            routines.append(self.api.call("POST", f"/properties/{self._home}/routines", routine))
        wait_for(lambda: self.api.read(f"/routines/{routines[-1]['id']}")["executable"])
        return [routine["id"] for routine in routines]

    def _copy_device(self, model: Mapping[str, str], count: int) -> list[Mapping[str, str]]:
        """The copies share the model's password. Registering each would take many minutes."""
        ids = [new_id("dev") for _ in range(count - 1)]
        with self._table("ingest", "devices", model["clientId"]) as (row, rows):
            for n, id in enumerate(ids, 1):
                name, home_id = f"device {n}", self.homes[n // DEVICES_PER_HOME]
                identity = {"id": id, "property_id": home_id, "created_at": time.time()}
                rows.append(row | identity | {"name": name, "folded_name": name})
        copies = ({"clientId": id, "username": id, "topicPrefix": topic_prefix(id)} for id in ids)
        return [model, *({**model, **copy} for copy in copies)]

    def _copy_run(self, count: int) -> None:
        with self._table("routines", "runs", "%") as (row, rows):
            for n in range(1, count):
                id, earlier = uuid.uuid4().hex, row["created_at"] - n * 10**6
                entry = row["entry"].replace(row["id"], id)
                rows.append(row | {"id": id, "created_at": earlier, "entry": entry})

    @contextmanager
    def _table(
        self, service: str, table: str, id_like: str
    ) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """Yields one row, and a list of rows to insert."""
        with closing(sqlite3.connect(self.platform.data / f"{service}.db")) as database, database:
            database.row_factory = sqlite3.Row
            found = database.execute(f"SELECT * FROM {table} WHERE id LIKE ?", (id_like,))
            row = dict(found.fetchone())
            rows: list[dict[str, Any]] = []
            yield row, rows
            values = ", ".join(f":{column}" for column in row)
            database.executemany(f"INSERT INTO {table} VALUES ({values})", rows)
