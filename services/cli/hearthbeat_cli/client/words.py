"""The API's values as people say them."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, tzinfo

from rich.text import Text

from hearthbeat_cli.client.resources import Attention
from hearthbeat_cli.client.terminal import styled
from hearthbeat_model.state import Value

_MARKS = {
    word: (mark, style)
    for mark, style, words in (
        ("●", "green", "online ready"),
        ("✓", "green", "succeeded confirmed already_satisfied"),
        ("✗", "bold red", "offline failed jammed cannot_run fault"),
        ("?", "yellow", "not_heard_from not_checked unconfirmed"),
        ("!", "bold red", "alarm"),
        ("!", "yellow", "warning"),
        ("~", "", "changed"),
        ("…", "cyan", "queued running under_way"),
    )
    for word in words.split()
}
_EITHER = {
    **dict.fromkeys(("light.on", "switch.on", "fan.on", "coffee_machine.power"), ("on", "off")),
    "lock.locked": ("locked", "unlocked"),
    "lock.jammed": ("jammed", ""),
    "sensor.leak": ("leak", "dry"),
    "sensor.smoke": ("smoke", "no smoke"),
    "sensor.carbonMonoxide": ("carbon monoxide", "no carbon monoxide"),
    "sensor.batteryLow": ("battery low", ""),
    "sensor.occupancy": ("occupied", "vacant"),
    "sensor.open": ("open", "closed"),
    "speaker.playing": ("playing", "quiet"),
}
_PHRASES = {
    "light.brightness": "{}%",
    "light.colorTemp": "{} K",
    "light.color": "{}",
    "cover.position": "{}% open",
    "thermostat.target": "target {} °C",
    "thermostat.temperature": "{} °C",
    "thermostat.mode": "{}",
    "coffee_machine.status": "{}",
    "sensor.temperature": "{} °C",
    "sensor.humidity": "humidity {}%",
    "sensor.battery": "battery {}%",
    "speaker.volume": "volume {}%",
}


def plain(word: str) -> str:
    return word.replace("_", " ")


def verdict(word: str) -> Text:
    """A status or a result: a mark and a word, so that it reads without colour."""
    mark, style = _MARKS.get(word, ("–", "dim"))
    return styled(f"{mark} {plain(word)}", style)


def concerns(items: Iterable[Attention]) -> list[tuple[Text, str]]:
    return [(verdict(it.severity), it.explanation) for it in items]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def state(fields: Mapping[str, Value]) -> str:
    ordered = sorted(fields, key=lambda field: field not in _EITHER)
    phrases = dict.fromkeys(_phrase(field, fields[field]) for field in ordered)
    return ", ".join(filter(None, phrases))


def _phrase(field: str, value: Value) -> str:
    pattern = _PHRASES.get(field)
    name = plain(field.partition(".")[2])
    if isinstance(value, bool):
        return _EITHER.get(field, (name, f"no {name}"))[not value]
    shown = f"{value:.10g}" if isinstance(value, float) else value
    return pattern.format(shown) if pattern else f"{name} {shown}"


def moment(at: datetime | None, zone: tzinfo) -> str:
    """On the home's clock, with the date unless it is today."""
    if at is None:
        return "never"
    local = at.astimezone(zone)
    today = local.date() == datetime.now(zone).date()
    return f"{local:%H:%M:%S}" if today else f"{local:%a} {local.day} {local:%b %H:%M:%S}"


def span(length: timedelta) -> str:
    seconds = length.total_seconds()
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
    return "{} min {} s".format(*divmod(round(seconds), 60))
