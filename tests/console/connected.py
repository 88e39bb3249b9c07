"""A home whose things a test declares, reports for and answers for, as their connector."""

import threading
from contextlib import contextmanager

from tests.gateway.calls import basic
from tests.support.platform import Api


class Connected:
    """`sets` holds what it was asked to set. It does so, unless `answers` has one for the thing."""

    def __init__(self, api, things):
        self.api, self.id = api, api.new_home("Connected")
        self.path = f"/homes/{self.id}"
        self.sets, self.answers = [], {}
        app = api.call("POST", "/developer-apps", {"name": "Test connector"})
        api.call("PUT", f"/properties/{self.id}/connectors/{app['id']}")
        self._auth, self._door = basic(app["live"]), f"/developer/v1/properties/{self.id}"
        self.declare(things)

    def declare(self, things):
        declared = [{"address": name, "name": name, **rest} for name, rest in things.items()]
        self.api.call("PUT", f"{self._door}/endpoints", {"endpoints": declared}, auth=self._auth)
        listed = self.api.items(f"/properties/{self.id}/endpoints")
        self.ids = {thing["name"]: thing["id"] for thing in listed}

    def report(self, name, state):
        states = {"states": [{"address": name, "state": state}]}
        self.api.call("POST", f"{self._door}/states", states, auth=self._auth)

    def page(self, name):
        return f"{self.path}/things/{self.ids[name]}"

    def serve(self, api, stopped):
        while not stopped.is_set():
            taken = api.call("POST", f"{self._door}/jobs/take", {"waitSeconds": 1}, auth=self._auth)
            for job in taken["items"]:
                if wanted := job["operation"].get("set", {}):
                    self.sets.append(wanted)
                answer = self.answers.get(job["address"], {"outcome": "state", "state": wanted})
                api.post(f"{self._door}/jobs/{job['id']}/answer", json=answer, auth=self._auth)


@contextmanager
def connected(platform, things):
    home, stopped = Connected(platform.api, things), threading.Event()
    with Api(platform.url, platform.token) as api:
        thread = threading.Thread(target=home.serve, args=(api, stopped))
        thread.start()
        try:
            yield home
        finally:
            stopped.set()
            thread.join()
