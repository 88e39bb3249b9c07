"""The real `hearthbeat hub`, on Mosquitto, with the simulated house and a pretend platform."""

import asyncio
import json
import os
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import pytest
import typer
from typer.testing import CliRunner

from hearthbeat_cli.demo.house import House, serve
from hearthbeat_hub.command import hub
from hearthbeat_hub.store import FORMAT, Store
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.topics import Channel, topic_prefix
from hearthbeat_mqtt.client import Broker, Client
from tests.hub.rig import OFF, ON, PRESS, chunks_of, results, routine, wait, write
from tests.simulation.replies import acknowledgement
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child, free_port
from tests.support.waiting import eventually

PREFIX = topic_prefix("hub1")


class Platform:
    def __init__(self, url):
        self.heard, self.latest = [], {}
        self.client = Client(
            Broker.parse(url),
            client_id="platform",
            subscriptions=["things/hub1", "runs/hub1", f"{PREFIX}/#"],
            on_message=self.receive,
        )

    def receive(self, topic, payload, retained):
        self.latest[topic.removeprefix(f"{PREFIX}/")] = payload
        if not topic.startswith(PREFIX):
            channel = Channel(topic.split("/")[0])
            kinds = runs.RUNS_UP if channel is Channel.RUNS else things.THINGS_UP
            self.heard.append(message := kinds.validate_json(payload))
            if reply := acknowledgement(message, datetime.now(UTC)):
                self.client.publish(channel.to_hub("hub1"), reply.encode())

    def tell(self, *messages):
        for message in messages:
            self.client.publish(Channel.RUNS.to_hub("hub1"), message.encode())

    def of(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    def runs(self):
        return {r.run.id: r.run for r in self.of(runs.RunReport) if r.run.status.finished}


async def test_the_hub_runs_through_kills_and_with_no_platform(tmp_path, mosquitto_port):
    url = f"mqtt://127.0.0.1:{mosquitto_port}"
    house, platform = House(), Platform(url)

    def start(*options, port=mosquitto_port):
        env = {
            "HEARTHBEAT_DATA": str(tmp_path / "hub"),
            "HEARTHBEAT_PLATFORM": f"mqtt://hub1:sesame@127.0.0.1:{port}",
            "HEARTHBEAT_ZIGBEE2MQTT": url,
        }
        return child([*HEARTHBEAT, "hub", *options], env=os.environ | env, stderr=subprocess.PIPE)

    def writes(name):
        return [command for command in house.commands(name) if command != "read"]

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job) for job in (serve(house, url), platform.client.run())]
        await eventually(lambda: house.running and platform.client.connected)

        with start() as process:
            await eventually(lambda: platform.of(things.States))
            assert platform.latest["availability"] == b"online"
            assert platform.latest["firmware"] == version("hearthbeat").encode()
            beat = json.loads(platform.latest["telemetry"])
            assert beat.keys() == {"rssi", "uptime_s", "heap_free", "link_s", "forgotten"}
            platform.client.publish(Channel.RUNS.to_hub("hub1"), b"\xff not a message")
            slow = routine(write("porch", ON, confirm=True), wait(6), write("porch", OFF))
            button = routine(write("plug", {"switch.on": True}), id="button", when=[PRESS])
            platform.tell(*chunks_of(house, [slow, button]))
            await eventually(lambda: platform.of(runs.Receipt)[-1].version == 1)
            offer = runs.Offer(
                run_id="slow",
                attempt=1,
                routine_id="r",
                routine_version=1,
                cause="manual",
                expires_at=datetime.now(UTC) + timedelta(seconds=30),
            )
            platform.tell(offer)
            await eventually(
                lambda: any(r.run.steps[1].started_at for r in platform.of(runs.RunReport))
            )
            process.kill()
            await eventually(lambda: platform.latest["availability"] == b"offline")

        with start(port=free_port()) as process:
            await eventually(lambda: writes("porch") == ["on", "off"])
            house.control(device="remote", press=True)
            await eventually(lambda: writes("plug") == ["on"])
            process.kill()
            assert b"sesame" not in process.stderr.read()

        with start() as process:
            await eventually(lambda: len(platform.runs()) == 2)
            platform.tell(offer)
            await eventually(lambda: len(platform.of(runs.OfferAnswer)) == 2)
            run = platform.runs()["slow"]
            assert results(run)[0] == "confirmed"
            assert run.steps[2].started_at - run.steps[1].started_at >= timedelta(seconds=5.99)
            process.terminate()
            await eventually(lambda: platform.latest["availability"] == b"offline")
            assert await asyncio.to_thread(process.wait) == 0

        with start("--reset"):
            await eventually(lambda: platform.of(runs.Receipt)[-1].version == 0)

        assert (writes("porch"), writes("plug")) == (["on", "off"], ["on"])
        for task in tasks:
            task.cancel()


def refusal(folder, platform="mqtt://hub1:sesame@127.0.0.1:{}", home="mqtt://127.0.0.1:{}"):
    app, port = typer.Typer(), free_port()
    app.command()(hub)
    options = ["--platform", platform.format(port), "--zigbee2mqtt", home.format(port)]
    result = CliRunner().invoke(app, ["--data", str(folder), *options], env={"COLUMNS": "300"})
    assert isinstance(result.exception, SystemExit)
    assert "sesame" not in result.output
    return result.output


def test_a_second_hub_on_one_folder_is_refused(tmp_path):
    with closing(Store(tmp_path, "hub2")):
        assert "another hub is already running" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("urls", "said"),
    [
        ({"platform": "mqtt://127.0.0.1:{}"}, "id and password"),
        ({"platform": "mqtt://..%2Fx:sesame@127.0.0.1:{}"}, "id and password"),
        ({"platform": "http://hub1:sesame@127.0.0.1:{}"}, "mqtt://"),
        ({"home": "mqtt://127.0.0.1:{}/+"}, "base topic"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause(tmp_path, urls, said):
    assert said in refusal(tmp_path, **urls)


def test_a_folder_that_cannot_be_read_is_refused_and_left_alone(tmp_path):
    file = tmp_path / "hub1.sqlite3"
    with closing(sqlite3.connect(file)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    assert "a newer hub wrote it" in refusal(tmp_path)
    file.write_bytes(b"not a database" * 100)
    assert "not a database" in refusal(tmp_path)
    assert file.read_bytes() == b"not a database" * 100
    assert "as the data folder" in refusal(file)


def test_each_hub_id_has_records_of_its_own(tmp_path):
    with closing(Store(tmp_path, "hub1")) as store:
        store.save({"a/2": b"2", "a/1": b"1", "a/0": b"0", "b": b"3"}, durable=False)
        store.save({"a/0": None}, durable=True)
    with closing(Store(tmp_path, "hub2")) as store:
        assert store.load_all_but("a/") == {}
    with closing(Store(tmp_path, "hub1")) as store:
        assert (store.load("a/", 1), store.load_all_but("a/")) == ({"a/1": b"1"}, {"b": b"3"})
