"""A real `hearthbeat up`, driven as a user would drive it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.processes import child, free_port, stop
from tests.support.waiting import wait_for

HEARTHBEAT = [sys.executable, "-m", "hearthbeat_cli"]
LONDON = {"timeZone": "Europe/London", "latitude": 51.5074, "longitude": -0.1278}


class Api(httpx.Client):
    def __init__(self, url, token):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=40)

    def call(self, method, path, json=None, **options):
        """The body of an answer that must be a success."""
        response = self.request(method, path, json=json, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def read(self, path):
        return self.call("GET", path)

    def items(self, path):
        found, token = [], ""
        while True:
            page = self.call("GET", path, params={"pageSize": 1000, "pageToken": token})
            found += page["items"]
            if not (token := page["nextPageToken"]):
                return found

    def new_home(self, name="Home", **fields):
        return self.call("POST", "/properties", {"name": name, **LONDON, **fields})["id"]

    def new_device(self, home, kind, name=None, **fields):
        body = {"name": name or kind, "kind": kind, **fields}
        return self.call("POST", f"/properties/{home}/devices", body)

    def new_routine(self, home, **routine):
        """Saves it, and waits until the hub has it."""
        id = self.call("POST", f"/properties/{home}/routines", {"name": "Test", **routine})["id"]
        wait_for(lambda: self.read(f"/routines/{id}")["executable"])
        return id

    def finished(self, run_id, timeout=90):
        def result():
            run = self.read(f"/runs/{run_id}")
            return run["status"] not in ("queued", "running") and run

        return wait_for(result, timeout)


class Platform:
    def __init__(self, folder, demo=False, env=None, command=HEARTHBEAT, options=(), hurried=True):
        """A `hurried` demo is asked about its blown bulb, and has no frequent checks."""
        self.data = Path(folder, "platform")
        self.log = Path(folder, "platform.log")
        self.port, self.mqtt_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        ports = ["--port", str(self.port), "--mqtt-port", str(self.mqtt_port)]
        self.command = [*command, "up", "--data", str(self.data), *ports, *["--demo"] * demo]
        self.command += map(str, options)
        self._hurried = demo and hurried
        self.env = os.environ | ({"HEARTHBEAT_CHECK_EVERY": "600"} if self._hurried else {})
        self.env |= env or {}
        self.api = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.api.close()

    def start(self):
        with self.log.open("w") as output:
            self.process = subprocess.Popen(
                self.command, stdout=output, stderr=output, env=self.env, cwd=self.log.parent
            )
        try:
            wait_for(lambda: self.process.poll() is not None or "Ctrl-C" in self.output(), 120)
            assert self.process.poll() is None, self.output()
        except AssertionError:
            self.stop()
            raise
        self.token = (self.data / "admin-token").read_text()
        self.sign_in_link = re.search(r"http\S+#code=\S+", self.output())[0]
        self.api = self.api or Api(self.url, self.token)
        self.api.base_url = (self.data / "url").read_text().strip()  # It differs under TLS.
        if self._hurried:
            for home in self.api.items("/properties"):
                for thing in self.api.items(f"/properties/{home['id']}/endpoints"):
                    if thing["name"] == "Garden light" and thing["status"] != "offline":
                        self.api.call("POST", f"/endpoints/{thing['id']}/refresh")

    def output(self):
        return self.log.read_text()

    def stop(self):
        stop(self.process)

    def kill(self):
        self.process.kill()
        self.process.wait()


def hub(folder, device, home_broker_port, *more, **process_options):
    """A real `hearthbeat hub` for a device just created; a context manager of its process."""
    mqtt = device["mqtt"]
    platform = mqtt["url"].replace("://", f"://{mqtt['username']}:{mqtt['password']}@")
    zigbee2mqtt = f"mqtt://127.0.0.1:{home_broker_port}"
    options = ["--data", folder, "--platform", platform, "--zigbee2mqtt", zigbee2mqtt]
    return child([*HEARTHBEAT, "hub", *options, *more], **process_options)
