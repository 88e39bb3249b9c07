"""A home on the real platform with one of everything, and a caller of every kind."""

import base64
from itertools import count

from tests.gateway.calls import PASSWORD, bearer
from tests.support.waiting import wait_for

ROLES = ("viewer", "member", "installer", "owner")
LAMP = {"address": "lamp", "name": "Lamp", "capabilities": ["light"]}
FLAG = {"name": "Guests", "type": "boolean", "initial": False}
ROUTINE = {"name": "Pause", "do": [{"kind": "wait", "seconds": 1}]}


def as_app(credentials):
    pair = f"{credentials['appId']}:{credentials['secret']}"
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


class World:
    def __init__(self, platform):
        self.platform, self.api = platform, platform.api
        self._serial = count()
        self.new_webhook = {"url": f"{platform.url}/nowhere", "kinds": ["run.finished"]}
        self.app, other_app = self.new_app(), self.new_app()
        self.users = {name: self.new_user() for name in (*ROLES, "neighbour")}
        self.callers = {
            "nobody": {"Authorization": ""},
            "staff": bearer(platform.token),
            "dev": as_app(self.app["dev"]),
            "live": as_app(self.app["live"]),
            "other_live": as_app(other_app["live"]),
        } | {name: self.sign_in(user) for name, user in self.users.items()}

        next_door = self.api.new_home("Next door")
        self.give_role(next_door, self.users["neighbour"], "owner")
        self.api.call("PUT", f"/properties/{next_door}/connectors/{other_app['id']}")
        self.home = self.new_home()
        self.hub = self.api.new_device(self.home, "hub")

    def new_app(self):
        return self.api.call("POST", "/developer-apps", {"name": "Kettle"})

    def new_user(self):
        email = f"user{next(self._serial)}@example.org"
        return self.api.call("POST", "/users", {"email": email, "password": PASSWORD})

    def sign_in(self, user):
        body = {"email": user["email"], "password": PASSWORD}
        return bearer(self.api.call("POST", "/sessions", body)["token"])

    def give_role(self, home, user, role):
        return self.api.call("PUT", f"/properties/{home}/members/{user['id']}", {"role": role})

    def new_home(self):
        home = self.api.new_home()
        for role in ROLES:
            self.give_role(home, self.users[role], role)
        self.api.call("PUT", f"/properties/{home}/connectors/{self.app['id']}")
        return home

    def batch_body(self):
        return {"model": "Plug", "kind": "generic", "serials": [f"SN-{next(self._serial)}"]}

    def new_batch(self):
        return self.api.call("POST", "/batches", self.batch_body())

    def new_thing(self, home):
        """The thing is disabled, so that commands and refreshes wait for no connector."""
        path, live = f"/developer/v1/properties/{home}/endpoints", self.callers["live"]
        (lamp,) = self.api.call("PUT", path, {"endpoints": [LAMP]}, headers=live)["items"]
        return self.api.call("PATCH", f"/endpoints/{lamp['id']}", {"enabled": False})["id"]

    def declare(self, home, **things):
        """All of the connector's things there, each named as its address. Returns their ids."""
        declared = [rest | {"address": name, "name": name} for name, rest in things.items()]
        path, live = f"/developer/v1/properties/{home}/endpoints", self.callers["live"]
        listed = self.api.call("PUT", path, {"endpoints": declared}, headers=live)["items"]
        return {thing["address"]: thing["id"] for thing in listed}

    def new_id(self, parameter, home):
        """Makes something in `home` for this path parameter to name."""
        api, name = self.api, {"name": f"Thing {next(self._serial)}"}
        match parameter:
            case "propertyId":
                return home
            case "userId":
                return self.give_role(home, self.new_user(), "viewer")["userId"]
            case "invitationId":
                invited = {"email": f"invited{next(self._serial)}@example.org", "role": "viewer"}
                return api.call("POST", f"/properties/{home}/invitations", invited)["id"]
            case "sessionId" | "tokenId" | "targetId":
                return "nobodys"
            case "roomId":
                return api.call("POST", f"/properties/{home}/rooms", name)["id"]
            case "deviceId":
                return api.new_device(home, "generic", **name)["id"]
            case "endpointId":
                return self.new_thing(home)
            case "variableId":
                return api.call("POST", f"/properties/{home}/variables", FLAG | name)["id"]
            case "personId":
                return api.call("POST", f"/properties/{home}/people", name)["id"]
            case "secret":
                person = api.call("POST", f"/properties/{home}/people", name)
                return person["phoneUrl"].rpartition("/")[2]
            case "routineId":
                return api.call("POST", f"/properties/{home}/routines", ROUTINE | name)["id"]
            case "runId":
                routine = api.new_routine(home, **ROUTINE | name)
                return api.call("POST", f"/routines/{routine}/run")["id"]
            case "developerAppId":
                return self.new_app()["id"]
            case "batchId":
                return self.new_batch()["id"]
            case "webhookId":
                self.webhook = api.call("POST", "/webhooks", self.new_webhook)["id"]
                return api.call("PATCH", f"/webhooks/{self.webhook}", {"enabled": False})["id"]
            case "deliveryId":
                api.call("POST", f"/runs/{self.new_id('runId', home)}/cancel")
                return wait_for(lambda: api.items(f"/webhooks/{self.webhook}/deliveries"))[0]["id"]
            case "messageId":
                return "1"
            case "jobId":
                return "job_none"
        raise NotImplementedError(parameter)
