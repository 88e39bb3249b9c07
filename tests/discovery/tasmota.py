"""A Tasmota device's announcement, and a stand-in that answers as the firmware does."""

MAC = "DC4F22A1B2C3"
CONFIG = {
    "ip": "192.0.2.7", "dn": "Desk", "fn": ["Desk", None], "hn": "desk-4803", "mac": MAC,
    "md": "Sonoff Pow R2", "ty": 0, "if": 0, "ofln": "Offline", "onln": "Online",
    "state": ["OFF", "ON", "TOGGLE", "HOLD"], "sw": "14.4.1", "t": "desk",
    "ft": "%prefix%/%topic%/", "tp": ["cmnd", "stat", "tele"], "rl": [1, 0, 0, 0],
    "swc": [-1, -1], "swn": [None, None], "btn": [0, 0],
    "so": dict.fromkeys(("4", "11", "13", "17", "20", "30", "68", "73", "82", "114", "117"), 0),
    "lk": 0, "lt_st": 0, "bat": 0, "dslp": 0, "sho": [], "sht": [], "ver": 1,
}  # fmt: skip


def announced(sensors=None, options=None, **config):
    config = CONFIG | {"so": CONFIG["so"] | (options or {})} | config
    return {
        f"tasmota/discovery/{config['mac']}/config": config,
        f"tasmota/discovery/{config['mac']}/sensors": {"sn": sensors or {}, "ver": 1},
        f"tele/{config['t']}/LWT": "Online",
    }


class Plug:
    def __init__(self, topic="desk"):
        self.topic, self.power, self.switched = topic, "OFF", 0

    def __call__(self, topic, payload):
        match topic.split("/"):
            case ["cmnd", self.topic, "Power1"]:
                self.power = {"1": "ON", "0": "OFF"}[payload]
                self.switched += 1
                yield f"stat/{self.topic}/RESULT", {"POWER": self.power}
                yield f"stat/{self.topic}/POWER", self.power
            case ["cmnd", self.topic, "STATE"]:
                yield f"stat/{self.topic}/RESULT", {"Uptime": "0T00:01:00", "POWER": self.power}
