"""The same rules against real Zigbee2MQTT and the simulated house, under both settings."""

import asyncio
import json
import signal
import time
from contextlib import ExitStack, suppress
from itertools import count

import pytest

from hearthbeat_cli.demo.house import House, serve
from hearthbeat_hub.route import (
    LOCK_BETWEEN,
    Doubted,
    Heard,
    InventoryChanged,
    Pressed,
    ReadFinished,
    Reported,
    RouteChanged,
    WriteFailed,
)
from hearthbeat_hub.zigbee.driver import Driver
from hearthbeat_mqtt.client import Broker, Client
from tests.support import servers
from tests.support.waiting import eventually
from tests.zigbee.peer import Radio, zigbee2mqtt


class Home:
    """The driver on a real broker and the real clock."""

    def __init__(self, url, radio, process):
        self.radio, self.process = radio, process
        self.driver = Driver()
        self.events = []
        self.things = {}
        self._tokens = count()
        self.client = Client(
            Broker.parse(url),
            client_id="hub",
            subscriptions=self.driver.subscriptions,
            on_message=lambda *message: self.call(self.driver.receive, *message),
            on_connect=lambda: self.call(self.driver.connected),
        )

    def call(self, method, *arguments):
        for event in method(*arguments, time.monotonic()):
            self.events.append(event)
            if isinstance(event, InventoryChanged):
                self.things = {thing.name: thing for thing in event.things}
        for message in self.driver.drain():
            self.client.publish(message.topic, message.payload, message.retain)

    async def keep_time(self):
        while True:
            await asyncio.sleep(0.02)
            self.call(self.driver.tick)

    def write(self, name, state):
        self.call(self.driver.write, self.things[name].address, state)

    async def request(self, what, **body):
        self.client.publish(f"zigbee2mqtt/bridge/request/{what}", json.dumps(body))
        assert await eventually(lambda: self.radio.responses(what)) == ["ok"]

    async def read(self, name, *fields):
        token = str(next(self._tokens))
        self.call(self.driver.read, token, self.things[name].address, fields)
        (finished,) = await eventually(
            lambda: [e for e in self.of(ReadFinished) if e.token == token]
        )
        return finished

    async def verdict(self, name, *fields):
        """Asks again while a loaded machine keeps Zigbee2MQTT from giving one."""
        for _ in range(8):
            finished = await self.read(name, *fields)
            if finished.outcome not in ("busy", "provider_down"):
                break
        return finished

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def readings(self, name, field):
        states = (e.state for e in self.of(Reported) if e.address == self.things[name].address)
        return [state[field] for state in states if field in state]


@pytest.fixture(
    scope="module", params=["real default", "real strict", "simulated default", "simulated strict"]
)
async def running_home(request, tmp_path_factory):
    kind, settings = request.param.split()
    folder, strict = tmp_path_factory.mktemp("home"), settings == "strict"
    with ExitStack() as stack:
        port = stack.enter_context(servers.mosquitto(folder))
        url = f"mqtt://127.0.0.1:{port}"
        process = kind == "real" and stack.enter_context(zigbee2mqtt(folder, port, strict=strict))
        home = Home(url, stack.enter_context(Radio(port)), process)
        home.strict = strict
        jobs = [home.client.run(), home.keep_time()]
        tasks = asyncio.gather(*jobs, *([] if process else [serve(House(strict=strict), url)]))
        try:
            await eventually(lambda: home.driver.up)
            yield home
        finally:
            tasks.cancel()
            with suppress(asyncio.CancelledError):
                await tasks


# One test, since each home is costly to start and a parallel run would start one for each worker.
async def test_the_driver_is_truthful(running_home):
    for rule in (
        it_learns_the_things_and_the_settings,
        a_write_is_confirmed_by_a_read,
        a_lamp_that_acknowledges_and_stays_off_is_never_reported_on,
        presses_and_reports_come_through,
        a_dead_lamp_misses_twice_and_answers_once_revived,
        a_lock_is_judged_by_its_bolt,
        a_restart_replays_nothing_as_news,
        a_throttled_lamp_never_misses,
        a_write_to_a_group_is_no_word_from_a_dead_member,
        a_frozen_zigbee2mqtt_gives_no_miss,
    ):
        running_home.events.clear()
        await rule(running_home)


async def it_learns_the_things_and_the_settings(home):
    porch = home.things["porch"]
    assert porch.fields[:3] == ("light.on", "light.brightness", "light.colorTemp")
    assert [home.things[name].sleepy for name in ("plug", "door", "motion")] == [False, False, True]
    await eventually(lambda: home.driver.trusts_already_so(porch.address) == home.strict)


async def a_write_is_confirmed_by_a_read(home):
    wanted = {"light.on": True, "light.brightness": 80, "light.colorTemp": 4000}
    for name in home.things.keys() & {"hall/lamp", "Küche Lampe"}:
        home.write(name, wanted)
        await eventually(lambda name=name: "moveToColorTemp" in home.radio.commands(name))
        assert (await home.verdict(name, *wanted)).state == wanted


async def a_lamp_that_acknowledges_and_stays_off_is_never_reported_on(home):
    home.radio.control(device="porch", mode="ignore")
    home.write("porch", {"light.on": True})
    await eventually(lambda: "on" in home.radio.commands("porch"))
    home.radio.control(device="porch", report={"currentLevel": 254})
    await eventually(lambda: 100 in home.readings("porch", "light.brightness"))
    assert (await home.verdict("porch", "light.on")).state == {"light.on": False}
    assert True not in home.readings("porch", "light.on")


async def presses_and_reports_come_through(home):
    home.radio.control(device="remote", press=True)
    await eventually(lambda: home.of(Pressed) == [Pressed(home.things["remote"].address, "single")])
    for report in ({"occupancy": 1}, {"measuredValue": 2150}, {"occupancy": 0}, {"occupancy": 1}):
        home.radio.control(device="motion", report=report)
    home.radio.control(device="plug", report={"onOff": 1})
    await eventually(lambda: True in home.readings("plug", "switch.on"))
    assert home.readings("motion", "sensor.occupancy") == [True, False, True]
    assert home.readings("motion", "sensor.temperature") == [21.5]


async def a_dead_lamp_misses_twice_and_answers_once_revived(home):
    home.radio.control(device="porch", mode="dead")
    assert [(await home.verdict("porch")).outcome for _ in range(2)] == ["no_answer"] * 2
    home.write("porch", {"light.on": True})
    assert [e.reason for e in await eventually(lambda: home.of(WriteFailed))] == ["no_answer"]
    home.radio.control(device="porch", mode="ok")
    assert (await home.verdict("porch")).state["light.on"] is False


async def a_lock_is_judged_by_its_bolt(home):
    for mode, state in (("jam", {LOCK_BETWEEN: True}), ("ok", {"lock.locked": True})):
        home.radio.control(device="door", mode=mode)
        home.write("door", {"lock.locked": True})
        assert (await home.verdict("door", "lock.locked")).state == state
    assert home.radio.commands("door").count("lockDoor") == 2


async def a_restart_replays_nothing_as_news(home):
    home.radio.control(restart=True)
    await eventually(lambda: [event.up for event in home.of(RouteChanged)] == [False, True])
    assert (await home.verdict("plug")).state == {"switch.on": True}
    assert Doubted(home.things["porch"].address) in home.events
    about = {event.address for event in home.of(Reported) + home.of(Heard)}
    assert about.isdisjoint(home.things[name].address for name in ("motion", "remote"))


async def a_throttled_lamp_never_misses(home):
    if home.process:
        await home.request("device/options", id="hall/lamp", options={"throttle": 600})
        for _ in range(2):
            assert (await home.read("hall/lamp")).outcome != "no_answer"
        home.radio.control(device="hall/lamp", mode="dead")
        assert (await home.verdict("hall/lamp")).outcome == "no_answer"


async def a_write_to_a_group_is_no_word_from_a_dead_member(home):
    if home.process:
        await home.request("group/add", friendly_name="outside")
        await home.request("group/members/add", group="outside", device="porch", endpoint="default")
        home.radio.control(device="porch", mode="dead")
        assert (await home.verdict("porch")).outcome == "no_answer"
        home.events.clear()
        failures = home.radio.failures("porch")
        home.client.publish("zigbee2mqtt/outside/set", '{"state": "ON"}')
        await eventually(lambda: home.radio.failures("porch") > failures)
        assert (await home.verdict("porch")).outcome == "no_answer"
        about = {event.address for event in home.of(Reported) + home.of(Heard)}
        assert home.things["porch"].address not in about


async def a_frozen_zigbee2mqtt_gives_no_miss(home):
    if home.process:
        home.process.send_signal(signal.SIGSTOP)
        try:
            assert (await home.read("porch")).outcome == "provider_down"
        finally:
            home.process.send_signal(signal.SIGCONT)
