"""A home on a real platform, with a connector installed and, if asked for, a real hub."""

import os
from contextlib import ExitStack, contextmanager

from hearthbeat_cli.demo.house import House, serve
from tests.connector.running import in_a_thread
from tests.support import servers
from tests.support.platform import hub
from tests.support.waiting import wait_for


class Home:
    def __init__(self, platform):
        self.api, self.url = platform.api, platform.url
        self.id = self.api.new_home(timeZone="UTC")
        app = self.api.call("POST", "/developer-apps", {"name": "Connector"})
        self.api.call("PUT", f"/properties/{self.id}/connectors/{app['id']}")
        self.app_id, self.secret = app["live"]["appId"], app["live"]["secret"]
        self.environment = os.environ | {
            "HEARTHBEAT_URL": self.url,
            "HEARTHBEAT_APP_ID": self.app_id,
            "HEARTHBEAT_APP_SECRET": self.secret,
        }

    @contextmanager
    def with_hub(self, folder):
        """Yields the simulated house."""
        house = House(strict=True)
        with ExitStack() as stack:
            port = stack.enter_context(servers.mosquitto(folder))
            stack.enter_context(in_a_thread(serve(house, f"mqtt://127.0.0.1:{port}")))
            stack.enter_context(hub(folder / "hub", self.api.new_device(self.id, "hub"), port))
            self.thing("porch")
            yield house

    def things(self):
        return self.api.items(f"/properties/{self.id}/endpoints")

    def thing(self, name, **expected):
        """Waits until it is there and as expected."""

        def found():
            wanted = expected | {"name": name}
            return next((it for it in self.things() if wanted.items() <= it.items()), None)

        return wait_for(found, interval=0.2)

    def command(self, name, wanted):
        path = f"/endpoints/{self.thing(name)['id']}/commands"
        outcome = self.api.call("POST", path, {"set": wanted})
        return outcome["result"], outcome["reason"]

    def refresh(self, name):
        thing = self.api.call("POST", f"/endpoints/{self.thing(name)['id']}/refresh")
        return thing["status"], thing["check"]["result"]

    def step(self, name, wanted, **more):
        return {"kind": "thing", "thingId": self.thing(name)["id"], "set": wanted, **more}

    def start(self, routine_id, cause="manual"):
        return self.api.call("POST", f"/routines/{routine_id}/run", {"cause": cause})["id"]

    def run(self, *steps, **routine):
        return self.api.finished(self.start(self.api.new_routine(self.id, do=steps, **routine)))


def results(run):
    return [[action["result"] for action in step["actions"]] for step in run["steps"]]
