"""A real nats-server configured as in production, ingest on top of it, and stock MQTT clients."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

import nats
from paho.mqtt import client as paho

from hearthbeat.common.v1.common_pb2 import Scope, Status
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceStub
from hearthbeat_chassis.bus import until_subscribed
from hearthbeat_chassis.rpc_client import dial
from hearthbeat_cli.operating.nats_server import find_or_install
from hearthbeat_ingest import service
from hearthbeat_ingest.broker import config as broker_config
from hearthbeat_ingest.settings import Settings
from hearthbeat_streams.platform_bus import event_subject
from tests.support.processes import child, free_port
from tests.support.servers import QUIET
from tests.support.waiting import eventually

EVERYTHING = Scope(everything=True)


class Broker:
    def __init__(self, folder, seed=None, name="hearthbeat", **more):
        self.port, self.mqtt_port = free_port(), free_port()
        self.seed = seed or broker_config.new_signing_seed()
        self.url = f"nats://{broker_config.SERVICE_USER}:for-services@127.0.0.1:{self.port}"
        self.system_url = f"nats://{broker_config.SYSTEM_USER}:for-ingest@127.0.0.1:{self.port}"
        self.store = folder / name
        config = broker_config.broker_config(
            service_password="for-services",
            system_password="for-ingest",
            issuer=broker_config.issuer_of(self.seed),
            listen=f"127.0.0.1:{self.port}",
            mqtt_listen=f"127.0.0.1:{self.mqtt_port}",
            store_dir=str(self.store),
            server_name=name,
        )
        self._config = folder / f"{name}.json"
        self._config.write_text(json.dumps(config | more, ensure_ascii=False))
        self._running = ExitStack()

    def __enter__(self):
        command = [find_or_install(), "-c", self._config]
        self.process = self._running.enter_context(child(command, self.port, **QUIET))
        return self

    def __exit__(self, *_):
        self._running.close()

    def settings(self, database_url, **more):
        return Settings(
            database_url=database_url,
            nats_url=self.url,
            nats_system_url=self.system_url,
            signing_seed=self.seed,
            mqtt_url=f"mqtt://127.0.0.1:{self.mqtt_port}",
            service_token="a-token-for-the-tests",
            drain_seconds=0,
            **more,
        )


class Firmware:
    """A stock MQTT client that connects once."""

    def __init__(self, port, mqtt, will=None, **overrides):
        login = {"client_id": mqtt.client_id, "username": mqtt.username, "password": mqtt.password}
        login |= overrides
        self.prefix, self.answer, self.granted, self.received = mqtt.topic_prefix, None, [], []
        self.client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, login["client_id"], reconnect_on_failure=False
        )
        self.client.username_pw_set(login["username"], login["password"])
        if will:
            self.client.will_set(f"{self.prefix}/{will[0]}", will[1], retain=True)
        self.ended = False
        self.client.on_connect = lambda *event: setattr(self, "answer", event[3])
        self.client.on_disconnect = lambda *_: setattr(self, "ended", True)
        self.client.on_subscribe = lambda *event: self.granted.extend(event[3])
        self.client.on_message = lambda *event: self.received.append(event[2].payload)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()

    @property
    def admitted(self):
        return self.answer is not None and not self.answer.is_failure

    def say(self, topic, payload, **options):
        self.client.publish(f"{self.prefix}/{topic}", payload, **options)

    def kill(self):
        """As when its process dies: the socket closes with no DISCONNECT."""
        self.client.socket().shutdown(socket.SHUT_RDWR)


class Rig:
    def __init__(self, broker, stub, bus, cleanup):
        self.broker, self.stub, self.bus, self._cleanup = broker, stub, bus, cleanup

    async def add(self, kind="generic", home="prop_a", name="Thing", **more):
        request = pb.CreateDeviceRequest(
            property_id=home, name=name, kind=f"DEVICE_KIND_{kind.upper()}", **more
        )
        return (await self.stub.CreateDevice(request)).mqtt

    async def connect(self, mqtt, **options):
        firmware = Firmware(self.broker.mqtt_port, mqtt, **options)
        self._cleanup.callback(firmware.client.disconnect)
        await eventually(lambda: firmware.answer is not None or firmware.ended)
        return firmware

    async def online(self, kind="generic", **more):
        mqtt = await self.add(kind, **more)
        firmware = await self.connect(mqtt, will=("availability", "offline"))
        firmware.say("availability", "online", retain=True)
        await self.until(mqtt, "online")
        return mqtt, firmware

    async def get(self, mqtt):
        request = pb.GetDeviceRequest(scope=EVERYTHING, id=mqtt.client_id)
        return (await self.stub.GetDevice(request)).device

    async def status(self, mqtt):
        return word((await self.get(mqtt)).status)

    async def until(self, mqtt, wanted):
        """Wait for a status, a reason or a test of the device, and give the device."""

        async def check():
            device = await self.get(mqtt)
            found = wanted(device) if callable(wanted) else wanted in status_and_reason(device)
            return device if found else None

        return await eventually(check, interval=0.2)

    async def attention(self, home="prop_a"):
        return (await self.stub.ListAttention(pb.ListAttentionRequest(property_id=home))).items

    async def history(self, mqtt):
        request = pb.GetDeviceHistoryRequest(scope=EVERYTHING, id=mqtt.client_id)
        return (await self.stub.GetDeviceHistory(request)).history

    async def changes(self, mqtt):
        return [word(item.status) for item in reversed((await self.history(mqtt)).items)]

    async def announce(self, event):
        await self.bus.jetstream().publish(event_subject(type(event)), event.SerializeToString())

    async def watch(self, event):
        seen = []

        async def note(message):
            seen.append(event.FromString(message.data))

        await self.bus.subscribe(event_subject(event), cb=note)
        await until_subscribed(self.bus)
        return seen


def word(status):
    return Status.Name(status).removeprefix("STATUS_").lower()


def status_and_reason(device):
    return word(device.status), device.reason


@asynccontextmanager
async def ingest(broker, database_url, **more):
    settings = broker.settings(database_url, **more)
    async with AsyncExitStack() as stack:
        address = await stack.enter_async_context(service.start(settings))
        channel = await stack.enter_async_context(dial(address, settings))
        bus = await stack.enter_async_context(await nats.connect(broker.url))
        yield Rig(broker, IngestServiceStub(channel), bus, stack)


async def together(*scenarios):
    """Scenarios spend their time waiting out the rules, so they share that time."""
    async with asyncio.TaskGroup() as tasks:
        for scenario in scenarios:
            tasks.create_task(scenario)
