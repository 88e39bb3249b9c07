"""`readings NAME`: a thing's past readings, summed up or as CSV."""

import sys
from datetime import UTC, datetime, timedelta

from hearthbeat_cli.client import words
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import listed
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import fields
from hearthbeat_cli.client.routine_file.yaml_tree import Fault, Node
from hearthbeat_cli.client.terminal import Terminal, bold, dim, safe
from hearthbeat_model.fields import row_of
from hearthbeat_model.past_readings import PRESS, Bucket, Readings
from hearthbeat_model.state import Capability

LINES = 24
_PRESSES = "presses"


def show(
    out: Terminal, home: Home, name: str, field: str | None, days: float, *, as_csv: bool
) -> Exit:
    if as_csv and out.as_json:
        raise Stop(Exit.BAD_INPUT, "usage", "Give --csv or --json, and not both.")
    thing = home.things[home.thing_names.find(name)]
    field, path = _field_of(thing, field), f"/endpoints/{thing.id}/readings"
    since = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    if as_csv:
        for text in home.api.download(path, field=field, since=since, format="csv"):
            sys.stdout.write(_for_stdout(text))
        return Exit.FINE
    found = home.api.get(Readings, path, field=field, since=since, points=LINES)
    out.data(found)
    buckets = [item for item in found.items if isinstance(item, Bucket)]
    out.line(bold(thing.name), "  ", field)
    out.table((dim(words.moment(it.at, home.zone)), *_said(thing, field, it)) for it in buckets)
    if not buckets:
        out.line("No readings in this time.")
    gaps = [[words.moment(at, home.zone) for at in (it.start, it.end)] for it in found.gaps]
    out.section("Nothing was known", [(" to ".join(gap),) for gap in gaps[-LINES:]])
    return Exit.FINE


def _for_stdout(text: str) -> str:
    """A file gets the exact text. For a terminal, control characters are escaped."""
    return "\n".join(map(safe, text.replace("\r", "").split("\n"))) if sys.stdout.isatty() else text


def _field_of(thing: Thing, given: str | None) -> str:
    has_button = Capability.BUTTON in thing.capabilities
    if has_button and (given or _PRESSES).strip().lower() == _PRESSES:
        return PRESS
    known = list(dict.fromkeys([*thing.state, *thing.readings]))
    if given is None:
        if len(known) == 1:
            return known[0]
        which = f"Give --field: {listed(known, 'or')}." if known else "It has reported nothing yet."
        raise Stop(Exit.BAD_INPUT, "usage", which)
    try:
        return fields.tested_field(Node(0, given), thing)
    except Fault as fault:
        raise Stop(Exit.BAD_INPUT, "usage", str(fault)) from None


def _said(thing: Thing, field: str, bucket: Bucket) -> tuple[str, str]:
    row = row_of(field, thing.limits.get(field))
    if field == PRESS:
        return f"{bucket.count} pressed", f"last {bucket.value}"
    if bucket.min is None or bucket.mean is None or bucket.max is None or bucket.min == bucket.max:
        return row.said(bucket.value), ""
    if isinstance(bucket.value, bool):
        return row.said(True), f"for {round(bucket.mean * 100) or 'under 1'}% of the time"
    return row.said(
        round(bucket.mean, 2)
    ), f"{row.quantity(bucket.min)} to {row.quantity(bucket.max)}"
