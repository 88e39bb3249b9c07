"""A home whose one routine says which trigger fired, and when."""

from hearthbeat_hub.route import Reported
from hearthbeat_model import thing_messages as things
from hearthbeat_model.run_messages import Notice
from tests.hub.language import READS, tell, told
from tests.hub.rig import Rig, T, routine

NOTE = {"k": "notify", "text": "It happened"}
WHICH = tell("{{ trigger.id }} {{ trigger.name }} {{ trigger.previous }}>{{ trigger.value }}")
READINGS = READS | {
    "plug.power": [T["plug"], "sensor.power"],
    "leak.leak": [T["leak"], "sensor.leak"],
    "alarm.value": [T["alarm"], "variable.value"],
}


def on(*when, do=(NOTE,), **fields):
    return routine(*do, when=when, reads=READINGS, **fields)


def set_to(name, value):
    return {"k": "thing", "w": [[[T[name]], {"variable.value": value}]]}


class Home(Rig):
    def __init__(self, *routines, **options):
        self.noticed_at = {}
        super().__init__(**options)
        self.hold("count", 0, type="number")
        self.hold("mode", "a", type="text")
        self.hold("alarm", "13:00", type="time")
        self.install(*routines)
        self.began = self.time

    def send(self, channel, message):
        super().send(channel, message)
        if isinstance(message, Notice):
            self.noticed_at.setdefault(message.id, self.time)

    def says(self, name, field, value, then=0, **options):
        self.tell(Reported(self.house.devices[name].ieee, {field: value}, **options))
        self.run(then)

    def power(self, watts, then=0, **options):
        self.says("plug", "sensor.power", watts, then, **options)

    def window(self, opened, then=0, **options):
        self.says("window", "sensor.open", opened, then, **options)

    def set(self, name, value, then=0):
        address, id = f"variable:{name}", str(next(self._numbers))
        wanted = {"variable.value": value}
        self.tell(things.Command(id=id, address=address, set=wanted, expires_at=self.date(5)))
        self.run(then)

    def told(self):
        return told(self)

    def told_at(self):
        """In seconds since the routines were installed."""
        return [round(at - self.began, 1) for at in self.noticed_at.values()]

    def clock_times(self):
        return [f"{run.started_at:%H:%M}" for run in self.runs() if run.status == "succeeded"]

    def records(self, *prefixes):
        return [key for key in self.disk.for_a_start() if key.startswith(prefixes)]
