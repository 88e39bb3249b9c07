"""Simulates the things that the measured hub reaches with `--mqtt` and `--home-assistant`.

Run as a program: `python -m bench.other_routes BROKER_PORT HOME_ASSISTANT_PORT`.
"""

import asyncio
import json
import sys

from bench.home import LAMPS_A_ROUTE
from hearthbeat_mqtt.client import Broker, Client
from tests.connector.fake_home_assistant import FakeHomeAssistant
from tests.discovery import announced
from tests.support.waiting import eventually


async def serve(broker_port: int, assistant_port: int) -> None:
    assistant = FakeHomeAssistant()
    assistant.port = assistant_port
    broker = Broker("127.0.0.1", broker_port)
    nodes = Client(broker, client_id="nodes", subscriptions=[], on_message=lambda *_: None)
    connection = asyncio.create_task(nodes.run())
    await eventually(lambda: nodes.connected)
    nodes.publish("shed/status", "online", retain=True)
    for n in range(LAMPS_A_ROUTE):
        assistant.report(f"light.bulb_{n}", "off")
        [(topic, config)] = announced.switch(f"switch_{n}", dev={"ids": f"node_{n}"}).items()
        nodes.publish(topic, json.dumps(config), retain=True)
        nodes.publish(config["stat_t"], "OFF", retain=True)
    async with assistant.serving():
        await connection


if __name__ == "__main__":
    asyncio.run(serve(*map(int, sys.argv[1:])))
