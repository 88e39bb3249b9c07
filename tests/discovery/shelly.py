"""A stand-in for a Shelly's RPC channel."""

import json

MAC = "A8032AB12345"
ID = f"shellyplus1pm-{MAC.lower()}"
SWITCH = {
    "id": 0, "source": "init", "output": False, "apower": 0, "voltage": 231.5, "current": 0,
    "aenergy": {"total": 1234.5}, "temperature": {"tC": 41.2, "tF": 106.2},
}  # fmt: skip
_STATUS_KEYS = {"on": "output", "pos": "current_pos"}


class Shelly:
    def __init__(self, components=None, config=None, prefix=ID, mac=MAC, name="Boiler"):
        self.prefix, self.writes, self.refusing = prefix, [], False
        self.status = {"sys": {"mac": mac}, **(components or {"switch:0": dict(SWITCH)})}
        self.config = {"sys": {"device": {"name": name}}, **(config or {})}
        self.online = {f"{prefix}/online": "true"}

    def notification(self, method, params):
        frame = {"src": ID, "dst": f"{self.prefix}/events", "method": method}
        return f"{self.prefix}/events/rpc", frame | {"params": {"ts": 1.5, **params}}

    def __call__(self, topic, payload):
        if topic != f"{self.prefix}/rpc":
            return
        request = json.loads(payload)
        to, frame = f"{request['src']}/rpc", {"id": request["id"], "src": ID, "dst": request["src"]}
        if request["method"].startswith("Shelly."):
            result = self.status if request["method"] == "Shelly.GetStatus" else self.config
            yield to, frame | {"result": result}
        elif self.refusing:
            yield to, frame | {"error": {"code": -109, "message": "overpower"}}
        else:
            self.writes.append((request["method"], params := request["params"]))
            key = f"{request['method'].partition('.')[0].lower()}:{params['id']}"
            changed = {_STATUS_KEYS.get(name, name): value for name, value in params.items()}
            self.status[key] |= changed
            yield to, frame | {"result": None}
            yield self.notification("NotifyStatus", {key: changed})
