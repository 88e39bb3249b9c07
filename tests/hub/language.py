"""Short ways to write the installed form of branches, loops and templates."""

from hearthbeat_model.run_messages import Notice
from tests.hub.rig import Rig, T, reading, routine, write

OPEN, SHUT = reading("window", "sensor.open", True), reading("window", "sensor.open", False)
READS = {
    "window.open": [T["window"], "sensor.open"],
    "porch.on": [T["porch"], "light.on"],
    "porch.brightness": [T["porch"], "light.brightness"],
    "heating.target": [T["thermostat"], "thermostat.target"],
    "count.value": [T["count"], "variable.value"],
}


def computed(expression):
    return {"template": f"{{{{ {expression} }}}}"}


def truth(expression):
    return {"k": "template", **computed(expression)}


def group(k, *of):
    return {"k": k, "of": of}


def dim(level, name="porch", **options):
    level = computed(level) if isinstance(level, str) else level
    return write(name, {"light.brightness": level}, **options)


def tell(text, **options):
    return {"k": "notify", "text": {"template": text} if "{" in text else text, **options}


def if_(only, then, otherwise=()):
    return {"k": "if", "only": [only], "then": then, "else": otherwise}


def repeat(*do, **bound):
    return {"k": "repeat", "do": do, **bound}


def parallel(*branches):
    return {"k": "parallel", "branches": [{"do": branch} for branch in branches]}


def until(condition, s=600, **options):
    return {"k": "wait_for", "until": [condition], "s": s, **options}


def let(**values):
    return {"k": "let", "values": values}


def home(*do, others=(), **fields):
    rig = Rig(routine(*do, reads=READS, **fields), *others)
    rig.hold("count", 0, type="number", min=0, max=1000)
    return rig


def move_window(rig, opened):
    rig.report("window", contact=not opened)


def levels(rig, name="porch"):
    return [round(payload["brightness"] / 2.54) for payload in rig.sent(name)]


def told(rig):
    return list({notice.id: notice.text for notice in rig.of(Notice)}.values())


def story(run):
    return [f"{entry.path} {entry.outcome or ''}".strip() for entry in run.trace]
