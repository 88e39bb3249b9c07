"""Lives in the demo home for a moment, on each database, and keeps what that leaves behind."""

import asyncio
import json
import re
import shutil
import sys
import tempfile
from importlib.metadata import version

from hearthbeat_chassis.database import Database
from hearthbeat_cli.operating import backups
from tests.deploy.tools import output
from tests.support.servers import LocalPostgres, program
from tests.support.waiting import wait_for
from tests.upgrades.kept import FIXTURES, MEMBER, count_rows, platform_on
from tests.upgrades.releases import COMMITS

LISTS = ("members", "rooms", "devices", "endpoints", "routines", "connectors", "notifications")
SECRETS = ("admin-token", "secret-key")


def live(api):
    """Returns the facts that a later version must still know."""
    [home] = (p["id"] for p in api.items("/properties") if p["name"] == "Demo home")
    path = f"/properties/{home}"
    member = api.call("POST", "/users", MEMBER)["id"]
    api.call("PUT", f"{path}/members/{member}", {"role": "member"})
    device = api.new_device(home, "generic", "Küche 温度計")
    api.call("POST", f"{path}/refresh")
    batch = api.call("POST", "/batches", {"model": "Plug", "kind": "node", "serials": ["01", "02"]})
    api.call("POST", f"{path}/claims", {"claimCode": batch["items"][0]["claimCode"]})
    api.call("POST", "/webhooks", {"url": "http://hook.invalid/", "kinds": ["alarm.raised"]})
    api.call("POST", f"{path}/invitations", {"email": "guest@example.org", "role": "viewer"})

    def start(*steps):
        return api.call("POST", f"/routines/{api.new_routine(home, do=steps)}/run", {})["id"]

    [lamp] = (e["id"] for e in api.items(f"{path}/endpoints") if e["name"] == "Hall lamp")
    on = {"kind": "thing", "thingId": lamp, "set": {"light.on": True}}
    finished = api.finished(start(on, {"kind": "notify", "text": "It's on, at 100%"}))["id"]
    wait_for(lambda: any("100%" in n["text"] for n in api.items(f"{path}/notifications")))
    mode = {"name": "Kept mode", "type": "choice", "choices": ["Day", "Night"], "initial": "Day"}
    mode = api.call("POST", f"{path}/variables", mode)["id"]
    api.call("POST", f"{path}/people", {"name": "Kept person", "userId": member})
    night = {"kind": "state", "thingId": mode, "field": "variable.value", "value": "Night"}
    hook = {"kind": "http", "url": "http://hook.invalid/", "headers": {"Authorization": "kept"}}
    until_night = {"kind": "wait_for", "until": [night]}
    branches = [{"do": [{"kind": "repeat", "times": 2, "do": [until_night]}]}, {"do": [on]}]
    named = {"kind": "let", "values": {"hour": {"template": "{{ now.hour }}"}}}
    waiting = start(named, {"kind": "parallel", "branches": branches}, hook)
    wait_for(lambda: api.read(f"/runs/{waiting}")["status"] == "running")
    paths = [path, f"/runs/{finished}", "/developer-apps", "/batches"]
    paths += (f"{path}/{name}" for name in LISTS)
    return {
        "home": home,
        "device": device["mqtt"],
        "hub": api.read(f"{path}/hub"),
        "routines": [routine["id"] for routine in api.items(f"{path}/routines")],
        "waitingRun": waiting,
        "answers": {path: api.read(path) for path in paths},
    }


async def rows_of(service, url):
    database = Database(url)
    try:
        return {name: rows for name, rows in (await count_rows(database, service)).items() if rows}
    finally:
        await database.close()


def keep(target, server_url):
    with tempfile.TemporaryDirectory() as folder:
        platform, urls = platform_on(folder, server_url, demo=True)
        with platform:
            facts = live(platform.api)
        facts["rows"] = {name: asyncio.run(rows_of(name, url)) for name, url in urls.items()}
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(platform.data / f"hub-{facts['hub']['deviceId']}", target / "hub")
        (target / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
        if server_url is None:
            backups.write(platform.data, target / "backup.zip")
            (target / "data").mkdir()
            for path in [*platform.data.glob("*.db*"), *(platform.data / it for it in SECRETS)]:
                shutil.copy(path, target / "data")
            return
        for name, url in urls.items():
            dump = output(program("pg_dump"), "--no-owner", url, encoding="utf-8")
            # Older versions of psql do not know these two commands.
            dump = re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump)
            (target / f"{name}.sql").write_text(dump, "utf-8")


if __name__ == "__main__":
    if version("hearthbeat") in COMMITS:
        sys.exit("This version is released, so its data stays. Raise the version first.")
    this_version = FIXTURES / version("hearthbeat")
    keep(this_version / "sqlite", None)
    with LocalPostgres() as server:
        keep(this_version / "postgresql", server.url)
    print(f"Wrote {this_version}.")
