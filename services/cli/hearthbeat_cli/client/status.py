"""`status`: the home at a glance, and with `--watch` each change as it comes."""

import json
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from hearthbeat_cli.client import runs, words
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import fold
from hearthbeat_cli.client.resources import Device, NotificationRaised, Status, Thing
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim, joined, styled
from hearthbeat_model.run import Run

RECONNECT = timedelta(seconds=1)


def show(out: Terminal, home: Home) -> Exit:
    out.data(_snapshot(home))
    _overview(out, home)
    return Exit.TROUBLE if home.attention else Exit.FINE


def _everything(home: Home) -> dict[str, Device | Thing]:
    return {**home.devices, **home.things}


def _snapshot(home: Home) -> dict[str, object]:
    return {
        "home": home.details,
        "hub": home.hub,
        "attention": home.attention,
        "rooms": list(home.rooms.values()),
        "devices": list(home.devices.values()),
        "things": list(home.things.values()),
    }


def _overview(out: Terminal, home: Home) -> None:
    everything = sorted(_everything(home).values(), key=lambda it: fold(it.name))
    counts = Counter(it.status for it in everything)
    statuses = dict.fromkeys([*Status, *counts])  # A newer platform may have more.
    summary = ", ".join(f"{counts[it]:,} {words.plain(it)}" for it in statuses if counts[it])
    out.line(joined(bold(home.details.name), dim(summary), by="  "))
    out.section("Needs attention", words.concerns(home.attention))
    if not everything:
        out.line("Nothing is here yet. Start with: hearthbeat device add Hub --kind hub")
        return

    rooms = sorted(home.rooms.values(), key=lambda room: fold(room.name))
    titles = {"devices": "Devices", **{room.id: room.name for room in rooms}}
    titles[""] = "No room" if rooms else "Things"
    groups: dict[str, list[Device | Thing]] = {key: [] for key in titles}
    for it in everything:
        key = "devices" if isinstance(it, Device) else it.room_id or ""
        groups.get(key, groups[""]).append(it)
    out.line()
    out.table(
        (
            (bold("" if index else titles[key]), it.name, words.verdict(it.status), _gist(it))
            for key, members in groups.items()
            for index, it in enumerate(members)
        ),
        indent=0,
    )


def _gist(it: Device | Thing) -> Cell:
    if isinstance(it, Device):
        return dim(it.kind)
    dark = it.state.get("light.on") is False
    hidden = ("setting.", "light.") if dark else ("setting.",)
    shown = {
        k: value for k, value in it.state.items() if k == "light.on" or not k.startswith(hidden)
    }
    state = words.state(shown, it.limits)
    return state if it.status == Status.ONLINE or not state else dim(f"was {state}")


def watch(out: Terminal, home: Home) -> NoReturn:
    """Show changes until Ctrl-C or until access is lost, reconnecting after an outage."""
    watcher = _Watcher(out, home)
    while True:
        try:
            for name, data in home.api.screen_updates(f"{home.path}/events"):
                watcher.hear(name, data)
        except Stop as stop:
            if stop.exit is not Exit.UNREACHABLE:
                raise
        watcher.lose()
        time.sleep(RECONNECT.total_seconds())


class _Watcher:
    """Prints a line for each screen update that changes something."""

    def __init__(self, out: Terminal, home: Home) -> None:
        self._out, self._home = out, home
        self._known: dict[str, Device | Thing] | None = None
        self._runs: set[str] = set()
        self._live = False

    def lose(self) -> None:
        if self._live:
            self._out.data({"event": "lost", "data": {}})
            self._log(styled("Lost the platform. Trying until it answers.", "yellow"))
        self._live = False

    def hear(self, name: str, data: str) -> None:
        if name in ("open", "home", "routines"):
            self._catch_up()
            return
        self._out.data({"event": name, "data": json.loads(data)})
        match name:
            case "device":
                self._notice(Device.model_validate_json(data))
            case "endpoint":
                self._notice(Thing.model_validate_json(data))
            case "run":
                self._notice_run(Run.model_validate_json(data))
            case "access":
                self._notice_role(json.loads(data)["role"])
            case "notification":
                notice = NotificationRaised.model_validate_json(data)
                self._log(styled("! notice", "cyan"), bold(notice.title or ""), notice.text)

    def _catch_up(self) -> None:
        """Read the home again and print the differences, since the stream replays nothing."""
        self._home = home = self._home.reread()
        self._out.data({"event": "snapshot", "data": _snapshot(home)})
        present = _everything(home)
        if self._known is None:
            _overview(self._out, home)
            self._out.line()
            self._out.line(dim("Watching for changes. Ctrl-C stops."))
        else:
            if not self._live:
                self._log(dim("The platform answers again."))
            for it in present.values():
                self._notice(it)
            for id in self._known.keys() - present.keys():
                self._log(words.verdict("removed"), bold(self._known[id].name))
        self._known, self._live = present, True

    def _notice(self, it: Device | Thing) -> None:
        assert self._known is not None
        before, self._known[it.id] = self._known.get(it.id), it
        if before is None or before.status != it.status:
            self._log(words.verdict(it.status), bold(it.name), it.explanation)
        if isinstance(it, Thing) and isinstance(before, Thing):
            changed = {key: new for key, new in it.state.items() if before.state.get(key) != new}
            if text := words.state(changed, it.limits):
                self._log(words.verdict("changed"), bold(it.name), text)

    def _notice_role(self, role: str | None) -> None:
        if role:
            self._log(words.verdict("changed"), f"Your role here is now {role}.")
        else:
            # Access was lost, so the stream's end is no outage. Reopening it will give the reason.
            self._live = False

    def _notice_run(self, run: Run) -> None:
        if run.status.finished:
            self._runs.discard(run.id)
        elif run.id in self._runs:
            return
        else:
            self._runs.add(run.id)
        name = self._home.routine_names.label(run.routine_id)
        self._log(words.verdict(run.status), bold(name), runs.explanation(run))

    def _log(self, mark: Cell, *cells: Cell) -> None:
        now = words.moment(datetime.now(UTC), self._home.zone)
        padded = joined(mark, " " * (len("? unconfirmed") - len(mark)))
        self._out.line(joined(dim(now), padded, *cells, by="  "))
