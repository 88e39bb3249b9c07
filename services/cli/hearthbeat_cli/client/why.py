"""`why NAME`: what stands behind the status of a thing, a device or a routine."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hearthbeat_cli.client import routines, variables_and_people, words
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import NameDirectory
from hearthbeat_cli.client.resources import Device, History, Status, Thing
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim, joined

LOOKING_BACK = timedelta(days=7)
CHANGES_SHOWN = 10

_EXITS: dict[str, Exit] = {Status.ONLINE: Exit.FINE, Status.OFFLINE: Exit.TROUBLE}

_Rows = list[tuple[str, Cell]]


def explain(out: Terminal, home: Home, name: str, *, refresh: bool) -> Exit:
    entries = (
        *home.thing_names.entries.values(),
        *home.device_names.entries.values(),
        *(replace(it, qualifier="routine") for it in home.routine_names.entries.values()),
    )
    id = NameDirectory("thing, device or routine", entries).find(name)
    if refresh and id not in home.things:
        raise Stop(Exit.BAD_INPUT, "usage", "Only a thing can be asked; leave out --refresh.")
    if id in home.routines:
        return routines.explain(out, home, home.routines[id])
    it: Device | Thing
    if id in home.devices:
        path, it = f"/devices/{id}", home.devices[id]
        key, facts = "device", _about_device(home, it)
    else:
        path, it = f"/endpoints/{id}", home.things[id]
        if refresh:
            it = home.api.send(Thing, "POST", f"{path}/refresh")
        key, facts = "thing", _about_thing(home, it)

    since = (datetime.now(UTC) - LOOKING_BACK).isoformat()
    history = home.api.get(History, f"{path}/history", since=since, pageSize=CHANGES_SHOWN)
    if history.uptime is not None:
        # Rounded down, so that an outage never reads as 100%.
        facts.append(("Uptime", f"{int(history.uptime * 1000) / 10:g}% in the last 7 days"))
    attention = home.attention_to(id)
    out.data({key: it, "history": history, "attention": attention})
    out.line(bold(it.name), "  ", words.verdict(it.status))
    out.line(it.explanation)
    unsaid = (
        item
        for item in attention
        if item.explanation.removeprefix(it.name).lstrip(": ") not in it.explanation
    )
    out.section("Needs attention", words.concerns(unsaid))
    out.line()
    out.table((dim(label), value) for label, value in [*facts, ("Id", it.id)] if value)
    changes = [
        (dim(words.moment(change.at, home.zone)), words.verdict(change.status), change.explanation)
        for change in history.items
    ]
    out.section("Latest changes", changes)
    if attention and it.status != Status.NOT_HEARD_FROM:
        return Exit.TROUBLE
    return _EXITS.get(it.status, Exit.IN_DOUBT)


def _about_device(home: Home, device: Device) -> _Rows:
    rows: _Rows = [("Kind", device.kind), ("Last seen", words.moment(device.last_seen, home.zone))]
    if (refusal := device.last_refusal) and not refusal.resolved:
        rows.append(("Refused", f"{words.moment(refusal.at, home.zone)}. {refusal.explanation}"))
    if device.id == home.hub.device_id:
        rows.append(("Routines", "up to date" if home.hub.in_sync else "not up to date"))
    return rows


def _about_thing(home: Home, thing: Thing) -> _Rows:
    rows: _Rows = []
    if check := thing.check:
        rows.append(("Just now", check.explanation or "It answered."))
    rows.append(("Person", variables_and_people.about_person(home, thing)))
    rows.append(("Room", home.room_of(thing) or ""))
    if thing.connector_id:
        rows.append(("Through", "a connector"))
    elif device := home.devices.get(thing.device_id or home.hub.device_id or ""):
        rows.append(("Through", joined(device.name, words.verdict(device.status), by="  ")))
    rows.append(("Last report", words.moment(thing.state_updated_at, home.zone)))
    # The fields and values are spelt as in a routines file.
    fields = (
        f"{key}: {str(it).lower() if isinstance(it, bool) else it}"
        for key, it in thing.state.items()
    )
    rows.append(("State", joined(*fields, by="\n")))
    rows.append(("Actions", ", ".join(thing.actions)))
    return rows
