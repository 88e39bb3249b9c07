"""A whole installation of real processes: the platform, a hub, Mosquitto and Zigbee2MQTT."""

from contextlib import ExitStack, contextmanager
from datetime import datetime

from tests.support import servers
from tests.support.platform import Platform, hub
from tests.support.waiting import wait_for
from tests.zigbee.peer import Radio, zigbee2mqtt


def when(text):
    return datetime.fromisoformat(text)


def results(run):
    return [action["result"] for step in run["steps"] for action in step["actions"]]


class Household:
    def __init__(self, stack, folder, strict, hub_env):
        self._stack, self._folder, self.hub_env = stack, folder, hub_env
        self.broker = stack.enter_context(servers.mosquitto(folder))
        self.zigbee2mqtt = stack.enter_context(zigbee2mqtt(folder, self.broker, strict=strict))
        self.radio = stack.enter_context(Radio(self.broker))
        self.platform = stack.enter_context(Platform(folder))
        self.api = self.platform.api
        self.id = self.api.new_home(timeZone="UTC")
        self.device = self.api.new_device(self.id, "hub")
        self.start_hub()
        wait_for(lambda: len(self.things()) == 7)
        self.ids = {name: thing["id"] for name, thing in self.things().items()}
        self.until_reachable()

    def start_hub(self):
        process = hub(self._folder / "hub", self.device, self.broker, env=self.hub_env)
        self.hub = self._stack.enter_context(process)

    def kill_hub(self):
        self.hub.kill()
        self.hub.wait()

    def hub_status(self):
        return self.api.read(f"/devices/{self.device['id']}")["status"]

    def until_reachable(self):
        wait_for(lambda: self.refresh("plug")["check"]["result"] == "answered", interval=0.5)

    def things(self):
        return {e["name"]: e for e in self.api.items(f"/properties/{self.id}/endpoints")}

    def refresh(self, name):
        return self.api.call("POST", f"/endpoints/{self.ids[name]}/refresh")

    def step(self, name, wanted):
        return {"kind": "thing", "thingId": self.ids[name], "set": wanted}

    def routine(self, *do, when=()):
        return self.api.new_routine(self.id, do=do, when=when)

    def run(self, routine):
        return self.api.call("POST", f"/routines/{routine}/run", {})["id"]

    def history(self, routine, count):
        """Its runs, oldest first, once `count` have finished."""
        runs = wait_for(
            lambda: (found := self.api.items(f"/routines/{routine}/runs"))[count - 1 :] and found
        )
        return [self.api.finished(run["id"]) for run in reversed(runs)]

    def writes(self, name):
        """Less what Zigbee2MQTT sends of its own accord, to set a device up."""
        return [c for c in self.radio.commands(name) if c not in ("read", "configReport")]


@contextmanager
def household(folder, *, strict, hub_env=None):
    with ExitStack() as stack:
        yield Household(stack, folder, strict, hub_env)
