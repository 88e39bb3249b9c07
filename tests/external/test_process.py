"""The real `hearthbeat hub`, from a message on Mosquitto to a web request and another message."""

import asyncio
import sys

from hearthbeat_cli.demo.house import House
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.topics import Channel
from hearthbeat_mqtt.client import Broker, Client
from tests.external.rig import reaching, soon
from tests.external.test_http import Server
from tests.hub.rig import chunks_of, reasons, results, routine
from tests.hub.test_process import Platform
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child
from tests.support.waiting import eventually


async def test_the_hub_loads_the_way_out_when_a_routine_needs_it(tmp_path, mosquitto_port):
    url, log, shown = f"mqtt://127.0.0.1:{mosquitto_port}", tmp_path / "log", []
    platform = Platform(url)
    sign = Client(
        Broker.parse(url),
        client_id="sign",
        subscriptions=["sign"],
        on_message=lambda _, payload, __: shown.append(payload),
    )
    options = ["--data", tmp_path / "hub", "--platform", url.replace("//", "//hub1:x@")]
    command = [sys.executable, "-X", "importtime", *HEARTHBEAT[1:], "hub", *options]
    async with Server().serving() as server, reaching() as rig:
        rig.spawn(platform.client.run())
        rig.spawn(sign.run())
        await soon(lambda: platform.client.connected and sign.connected)
        heard = {"template": "{{ trigger.payload }}"}
        address = {"template": f"{server.url}/s3cret/{heard['template']}"}
        steps = [
            {"k": "http", "method": "get", "url": address},
            {"k": "publish", "topic": "sign", "payload": {"text": heard}},
            {"k": "publish", "topic": "z2m/door/set"},
            {"k": "call", "action": "notify.anna"},
        ]
        bell = routine(*steps, when=[{"k": "mqtt", "topic": "bell/+"}])
        with (
            log.open("w") as stderr,
            child([*command, "--zigbee2mqtt", f"{url}/z2m"], stderr=stderr) as hub,
        ):
            await eventually(lambda: platform.of(runs.Receipt))
            assert not any(name in log.read_text() for name in ("outreach", "h11", "httpx"))
            platform.tell(*chunks_of(House(), [bell]))
            await eventually(lambda: log.read_text().count("Connected to") == 3)
            # The answer to this leaves the hub after its subscription.
            platform.heard.clear()
            platform.client.publish(Channel.THINGS.to_hub("hub1"), things.Resync().encode())
            await eventually(lambda: platform.of(things.Health))
            sign.publish("bell/front", 'a/"b"')
            [run] = (await eventually(platform.runs)).values()
            hub.terminate()
            assert await asyncio.to_thread(hub.wait) == 0
    assert results(run) == ["accepted", "accepted", "failed", "failed"]
    assert reasons(run)[2:] == ["route_topic", "no_home_assistant"]
    assert [it.split()[1] for it in server.requests] == ["/s3cret/a%2F%22b%22"]
    assert shown == [b'{"text":"a/\\"b\\""}']
    assert "s3cret" not in log.read_text() + repr(platform.heard)
