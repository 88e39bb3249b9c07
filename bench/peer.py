"""Home Assistant on the two jobs that it shares with Hearthbeat, under the same load and meters."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from bench import fleet, home
from bench.figures import Figures, Usage, theirs
from bench.setting import Setting
from tests.support import servers
from tests.support.processes import child, free_port
from tests.support.swarm import swarm

# Its recorder commits every 5 s.
SETTLE_SECONDS = 6


@contextmanager
def _running(
    python: Path, folder: Path, config: Mapping[str, object]
) -> Iterator[tuple[int, int, int]]:
    """Yields the broker's port, and the process ids of the broker and Home Assistant."""
    (folder / "configuration.yaml").write_text(json.dumps({"recorder": {}, **config}))
    port = free_port()
    command = [python, "-P", Path(__file__).with_name("peer_process.py"), folder, port]
    with (
        servers.mosquitto_process(folder, port) as broker,
        child(command, stdout=subprocess.PIPE) as process,
    ):
        assert process.stdout.readline() == b"ready\n", "Home Assistant did not start"
        yield port, broker.pid, process.pid


async def heartbeats(setting: Setting, python: Path) -> Figures:
    ours = await fleet.heartbeats(setting)
    ids = [f"device_{n}" for n in range(fleet.FEW)]
    reading = {"value_template": "{{ value_json.uptime_s }}", "expire_after": 270}
    sensors = [{"name": id, "state_topic": f"{id}/telemetry", **reading} for id in ids]
    credentials = [
        dict.fromkeys(("clientId", "username", "password", "topicPrefix"), id) for id in ids
    ]
    folder = setting.new_folder()
    with _running(python, folder, {"mqtt": [{"sensor": sensors}]}) as (port, *pids):
        async with swarm(credentials, [port]) as devices:
            await fleet.until_connected(devices)
            usage = Usage(*pids)
            await usage.until_quiet(SETTLE_SECONDS)
            figures = await fleet.cost_of_rounds(devices, usage, SETTLE_SECONDS)
    with closing(sqlite3.connect(folder / "home-assistant_v2.db")) as database:
        last = database.execute("SELECT count(*) FROM states WHERE state = ?", [str(fleet.ROUNDS)])
        assert last.fetchone() == (fleet.FEW,), "Home Assistant did not store the last round"
    return ours | theirs(figures)


async def reaction(setting: Setting, python: Path) -> Figures:
    def entity(name: str, field: str, **rest: str) -> dict[str, str]:
        template = f"{{{{ value_json.{field} }}}}"
        return {
            "name": name,
            "state_topic": f"zigbee2mqtt/{name}",
            "value_template": template,
            **rest,
        }

    installation, routines = setting.installation, range(home.ROUTINES)
    commands = {"payload_on": '{"state":"ON"}', "state_on": "ON", "state_off": "OFF"}
    things = {
        "binary_sensor": [
            entity(f"motion_{n}", "occupancy", payload_on="True", payload_off="False")
            for n in routines
        ],
        "sensor": [entity(f"remote_{n}", "action") for n in routines],
        "switch": [
            entity(f"lamp_{n}", "state", command_topic=f"zigbee2mqtt/lamp_{n}/set", **commands)
            for n in range(home.LAMPS)
        ],
    }
    automations = [
        {
            "triggers": [
                {"trigger": "state", "entity_id": f"binary_sensor.motion_{n}", "to": "on"},
                {"trigger": "mqtt", "topic": f"zigbee2mqtt/remote_{n}"},
            ],
            "actions": [{"action": "switch.turn_on", "target": {"entity_id": f"switch.lamp_{n}"}}],
        }
        for n in routines
    ]
    config = {"mqtt": [things], "automation": automations}
    with (
        _running(python, setting.new_folder(), config) as (port, _, pid),
        child([sys.executable, "-m", "bench.home", port]),
    ):
        await Usage(pid).until_quiet(SETTLE_SECONDS)
        installation.until_the_hub_is_back()
        ours, figures = await home.reactions(installation.home_broker, port)
        ours["home_memory"] = Usage(installation.hub.pid).megabytes()
        figures["home_memory"] = Usage(pid).megabytes()
    return ours | theirs(figures)
