"""Turns a period of the journal into what the platform is sent: readings, and when the hub ran."""

from collections.abc import Iterator

from hearthbeat_hub import route
from hearthbeat_hub.journal.entries import (
    Derived,
    FieldsUnknown,
    Observation,
    ReadingsPart,
    RowKind,
    Started,
    Stopped,
    Values,
    values_in,
)
from hearthbeat_hub.journal.reader import Reader
from hearthbeat_model.thing_messages import MOST_STRETCHES, Dated, Stretch

# The values in one part, which make about 20 KiB. An entry with no reading counts too, since
# reading it takes time.
PART_VALUES = 600
_VALUE_CHARACTERS = 30


def parts_of(reader: Reader, since_ms: int, until_ms: int) -> Iterator[ReadingsPart]:
    """Yield at least one part. The journal must have been written up to `until_ms`."""
    since, until = since_ms / 1000, until_ms / 1000
    readings: dict[str, list[Dated]] = {}
    stretches: list[Stretch] = []
    down = reader.snapshot_at(since, ()).routes_down
    just_after = (since, since + 0.001)
    # None while the hub was not running.
    began = None if reader.holes(*just_after) or reader.misdated(*just_after) else since_ms
    weight = 0

    def end_stretch(at_ms: int) -> None:
        nonlocal began
        if began is not None and began < at_ms:
            stretches.append(Stretch(since=began, until=at_ms, routes_down=tuple(sorted(down))))
            began = at_ms

    for at, what in reader.dated_entries(since, until):
        at_ms = round(at * 1000)
        if weight >= PART_VALUES or len(stretches) >= MOST_STRETCHES - 1:
            end_stretch(at_ms)
            yield ReadingsPart(readings, stretches, at_ms)
            readings, stretches, weight = {}, [], 0
        weight += 1
        match what:
            case Started():
                began, down = at_ms, what.snapshot.routes_down
            case Stopped():
                end_stretch(at_ms)
                began = None
            case route.RouteChanged():
                end_stretch(at_ms)
                (down.discard if what.up else down.add)(what.route)
            case _:
                if (told := _told(what)) and (values := told[1]):
                    readings.setdefault(told[0], []).append((at_ms, dict(values)))
                    weight += len(str(readings[told[0]][-1])) // _VALUE_CHARACTERS
    end_stretch(until_ms)
    yield ReadingsPart(readings, stretches, until_ms)


def _told(what: Observation) -> tuple[str, Values | None] | None:
    match what:
        case route.Reported() | Derived():
            return what.address, values_in(RowKind.REPORTED, what.state)
        case route.Pressed():
            return what.address, values_in(RowKind.PRESSED, what.action)
        case FieldsUnknown():
            return what.address, values_in(RowKind.UNKNOWN, what.fields)
        case _:
            return None
