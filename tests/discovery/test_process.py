"""The real `hearthbeat hub --mqtt`, on Mosquitto, with a device in each format."""

import asyncio
import subprocess
from datetime import UTC, datetime, timedelta

from hearthbeat_model import thing_messages as things
from hearthbeat_model.topics import Channel
from hearthbeat_mqtt.client import Broker, Client
from tests.discovery import announced, tasmota
from tests.discovery.rig import encoded
from tests.discovery.shelly import Shelly
from tests.hub.test_process import Platform
from tests.support import servers
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child
from tests.support.waiting import eventually


async def test_the_hub_finds_and_switches_a_device_of_each_format(tmp_path):
    plug, shelly = tasmota.Plug(), Shelly()

    def answer(topic, payload, _):
        for device in (announced.obeying, plug, shelly):
            for to, message in device(topic, payload.decode()):
                devices.publish(to, encoded(message))

    def listed():
        return [thing for each in platform.of(things.Inventory)[-1:] for thing in each.things]

    def results():
        answers = platform.of(things.CommandAnswer)
        answers += [one for many in platform.of(things.CommandAnswers) for one in many.answers]
        return [each.result for each in answers]

    with servers.mosquitto(tmp_path) as port:
        url = f"mqtt://127.0.0.1:{port}"
        platform = Platform(url)
        devices = Client(Broker.parse(url), client_id="d", subscriptions=["#"], on_message=answer)
        options = ["--data", tmp_path / "hub", "--platform", url.replace("//", "//hub1:x@")]
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each.run()) for each in (devices, platform.client)]
            await eventually(lambda: devices.connected and platform.client.connected)
            for topic, payload in (
                announced.switch() | tasmota.announced() | shelly.online
            ).items():
                devices.publish(topic, encoded(payload), retain=True)
            with child([*HEARTHBEAT, "hub", *options, "--mqtt", url], stderr=subprocess.DEVNULL):
                await eventually(lambda: len(listed()) == 3 and platform.of(things.States))
                for thing in listed():
                    command = things.Command(
                        id=thing.name,
                        address=thing.address,
                        set={"switch.on": True},
                        expires_at=datetime.now(UTC) + timedelta(seconds=30),
                    )
                    platform.client.publish(Channel.THINGS.to_hub("hub1"), command.encode())
                await eventually(lambda: len(results()) == 3)
            for task in tasks:
                task.cancel()
    assert results() == ["confirmed"] * 3
    assert (plug.switched, len(shelly.writes)) == (1, 1)
