"""Home Assistant on the jobs that it shares with Hearthbeat, under the same load and meters."""

import asyncio
import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bench import fleet, home, played_hub, reports
from bench.figures import Figures, Usage, theirs
from bench.setting import Setting
from tests.support import servers
from tests.support.processes import child, free_port
from tests.support.swarm import PUBLISH, Device, beating, living, packet, prefixed, swarm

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


def _credentials(id: str) -> dict[str, str]:
    return dict.fromkeys(("clientId", "username", "password", "topicPrefix"), id)


class _Plugs(Device):
    """A home's things on one connection. Each beat is the next one's report."""

    def beat(self) -> None:
        self.beats += 1
        topic = prefixed(f"{self.id}/plug_{self.beats % played_hub.THINGS}")
        self.write(packet(PUBLISH, topic + b'{"power":%.1f}' % (self.beats / 10)))


async def stored_reports(setting: Setting, python: Path) -> Figures:
    ours = await reports.reports(setting)
    homes = [_Plugs(_credentials(f"home_{n}"), 60) for n in range(setting.scaled(reports.HUBS))]
    topics = [f"{each.id}/plug_{n}" for each in homes for n in range(played_hub.THINGS)]
    reading = {"value_template": "{{ value_json.power }}"}
    sensors = [{"name": topic, "state_topic": topic, **reading} for topic in topics]
    folder = setting.new_folder()
    with _running(python, folder, {"mqtt": [{"sensor": sensors}]}) as (port, *pids):
        async with living(homes, [port]):
            await fleet.until_connected(homes)
            usage = Usage(*pids)
            await usage.until_quiet(SETTLE_SECONDS)
            for each in homes * played_hub.THINGS:
                each.beat()
            await usage.until_quiet(SETTLE_SECONDS)
            before = usage.seconds()
            with suppress(TimeoutError):
                async with asyncio.timeout(setting.seconds):
                    await beating(homes, setting.scaled(reports.RATE))
            await usage.until_quiet(SETTLE_SECONDS)
            used = usage.seconds() - before
    sent = sum(each.beats for each in homes)
    with closing(sqlite3.connect(folder / "home-assistant_v2.db")) as database:
        [stored] = database.execute("SELECT count(*) FROM states WHERE state LIKE '%._'").fetchone()
    assert stored == sent, f"Home Assistant stored {stored} of {sent} reports"
    return ours | theirs({"report_cpu": used / (sent - len(topics)) * 1e6})


async def heartbeats(setting: Setting, python: Path) -> Figures:
    ours = await fleet.heartbeats(setting)
    ids = [f"device_{n}" for n in range(fleet.FEW)]
    reading = {"value_template": "{{ value_json.uptime_s }}", "expire_after": 270}
    sensors = [{"name": id, "state_topic": f"{id}/telemetry", **reading} for id in ids]
    folder = setting.new_folder()
    with _running(python, folder, {"mqtt": [{"sensor": sensors}]}) as (port, *pids):
        async with swarm(map(_credentials, ids), [port]) as devices:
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
            # By default it drops a press that comes before the motion's run has ended.
            "mode": "parallel",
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
        ours, figures = await home.reactions(
            setting.scaled(home.REACTIONS), installation.home_broker, port
        )
        ours["home_memory"] = Usage(installation.hub.pid).megabytes()
        figures["home_memory"] = Usage(pid).megabytes()
    return ours | theirs(figures)
