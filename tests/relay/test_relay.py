"""The relay between real HTTP boards and the real ingest service, on a quickened schedule."""

import asyncio
import json
import subprocess
import time
from contextlib import AsyncExitStack, suppress
from datetime import timedelta

import pytest
import typer
from typer.testing import CliRunner

from hearthbeat.gateway.v1.events_pb2 import HOSTING_SELF_HOSTED, PropertyChanged
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_mqtt.client import Broker as Uplink
from hearthbeat_relay import command, http_get, relay
from tests.ingest.rig import Broker, ingest, status_and_reason, together
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child, free_port
from tests.support.waiting import eventually


class Server:
    """Listens on a free port until it vanishes."""

    async def __aenter__(self):
        self._writers = set()
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self.vanish()

    def vanish(self):
        self._server.close()
        self.hang_up()

    def hang_up(self):
        for writer in self._writers:
            writer.close()

    async def _accept(self, reader, writer):
        self._writers.add(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            await self.serve(reader, writer)
        writer.close()


class Board(Server):
    def __init__(self, body='{"listening": true}'):
        self.body, self.hanging, self.probes = body, False, 0

    async def serve(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        self.probes += 1
        if self.hanging:
            await reader.read()
        else:
            writer.write(f"HTTP/1.0 200 OK\r\n\r\n{self.body}".encode())


class Cable(Server):
    """A link to the broker that can refuse connections, or hold every byte as a cut one does."""

    def __init__(self, target):
        self.target, self.plugged_in, self.flowing, self.held = target, True, asyncio.Event(), b""
        self.flowing.set()

    async def serve(self, reader, writer):
        if self.plugged_in:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        async def deliver_later(data):
            await self.flowing.wait()
            writer.write(data)

        async with asyncio.TaskGroup() as tasks:
            with suppress(OSError):
                while data := await reader.read(65536):
                    if not self.flowing.is_set():
                        self.held += data
                    tasks.create_task(deliver_later(data))
        writer.close()


class Building:
    def __init__(self, rig, stack, credentials):
        self.rig, self.stack, self.credentials, self.links = rig, stack, credentials, []

    async def add(self, board, voice_enabled=True):
        await self.stack.enter_async_context(board)
        hub = await self.rig.add("hub", relay_id=self.credentials.client_id, grace_seconds=5)
        link = {"address": f"127.0.0.1:{board.port}", "voice_enabled": voice_enabled}
        self.links.append(link | {"platform_device_id": hub.client_id})
        return hub

    async def start(self, source):
        cable = await self.stack.enter_async_context(Cable(self.rig.broker.mqtt_port))
        login = self.credentials
        uplink = Uplink.parse(f"mqtt://{login.username}:{login.password}@127.0.0.1:{cable.port}")
        http = await self.stack.enter_async_context(http_get.client())
        task = asyncio.create_task(relay.Relay(uplink, login.client_id, source, http).run())
        self.stack.push_async_callback(asyncio.wait, [task])
        self.stack.callback(task.cancel)
        return cable


@pytest.fixture
async def building(tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "PROBE_INTERVAL", timedelta(seconds=0.5))
    monkeypatch.setattr(relay, "MAPPING_INTERVAL", timedelta(seconds=0.5))
    monkeypatch.setattr(http_get, "TIMEOUT", timedelta(seconds=1.5))
    with Broker(tmp_path) as broker:
        async with ingest(broker, f"sqlite:///{tmp_path}/db") as rig, AsyncExitStack() as stack:
            yield Building(rig, stack, await rig.add("relay"))


async def test_boards_that_hang_or_vanish_go_offline_and_hold_up_no_other(building, caplog):
    rig = building.rig
    hanging, vanishing = [Board() for _ in range(6)], Board()
    lost = [await building.add(board) for board in (*hanging, vanishing)]
    voices = {
        pb.VOICE_LISTENING: await building.add(Board()),
        pb.VOICE_MUTED: await building.add(Board('{"listening": false, "mac": "x"}')),
        pb.VOICE_OFF_FOR_ROOM: await building.add(Board("OK"), voice_enabled=False),
        pb.VOICE_UNSPECIFIED: await building.add(Board("<html>OK</html>")),
    }
    unlinked = await building.stack.enter_async_context(Board())
    building.links.append({"address": f"127.0.0.1:{unlinked.port}"})
    source = await building.stack.enter_async_context(Board(json.dumps(building.links)))
    await rig.announce(
        PropertyChanged(property_id="prop_a", time_zone="UTC", hosting=HOSTING_SELF_HOSTED)
    )
    await building.start(f"http://127.0.0.1:{source.port}/links.json")
    await together(*(rig.until(hub, "online") for hub in lost))

    source.body = "not a mapping any more"
    vanishing.vanish()
    for board in hanging:
        board.hanging = True
    await together(*(rig.until(hub, "silent") for hub in lost))
    for voice, hub in voices.items():
        assert (await rig.get(hub)).voice == voice
        assert await rig.changes(hub) == ["online"]
    assert unlinked.probes == 0
    assert caplog.text.count("no platform_device_id") == 1
    assert "Keeping the last mapping" in caplog.text

    hanging[0].hanging = False
    await rig.until(lost[0], "online")


async def test_with_its_uplink_cut_no_hub_reads_offline_and_nothing_is_sent_late(
    building, tmp_path
):
    rig, board = building.rig, Board()
    living, dying = await building.add(Board()), await building.add(board)
    (source := tmp_path / "links.json").write_text(json.dumps(building.links))
    cable = await building.start(str(source))
    await together(rig.until(living, "online"), rig.until(dying, "online"))

    cable.plugged_in = False
    cable.hang_up()
    device = await rig.until(living, lambda device: not device.connected)
    assert status_and_reason(device) == ("not_heard_from", "relay_down")
    board.vanish()
    returned_at = time.time()
    cable.plugged_in = True
    await rig.until(living, "online")
    assert (await rig.until(dying, "offline")).last_seen.seconds < returned_at - 3
    assert "offline" not in await rig.changes(living)

    # Cut silently, the link still takes bytes. Only a round already under way may add results.
    cable.flowing.clear()
    await eventually(lambda: cable.held.count(b"/telemetry") >= 4)
    assert cable.held.count(b"/availability") <= 1
    cable.flowing.set()


def test_sigterm_ends_a_relay_started_in_the_background(tmp_path):
    """A shell starts a background job with SIGINT ignored."""
    (links := tmp_path / "links.json").write_text("[]")
    options = ["--platform", f"mqtt://dev_a:secret@127.0.0.1:{free_port()}", "--mapping", links]
    ignoring = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    with child([*ignoring, *HEARTHBEAT, "relay", *options], stderr=subprocess.PIPE) as process:
        assert b"No connection" in process.stderr.readline()
    process.stderr.close()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("platform", "complaint"),
    [
        ("http://dev_a:secret@127.0.0.1:1", "mqtt://"),
        ("mqtt://127.0.0.1:1", "ID:PASSWORD"),
        ("mqtt://dev_a:secret@127.0.0.1:1", "missing.json"),
    ],
)
def test_the_command_names_a_bad_option_and_never_shows_the_password(platform, complaint):
    app = typer.Typer()
    app.command()(command.relay)
    result = CliRunner().invoke(app, ["--platform", platform, "--mapping", "missing.json"])
    assert result.exit_code == 2
    assert complaint in result.output
    assert "secret" not in result.output
