"""Reports the inventory and things' states to the liveness service, until it has stored them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from hearthbeat_hub.core.observation.recorder import Recorder
from hearthbeat_hub.core.observation.things import ThingRecord, Things
from hearthbeat_hub.core.platform.reading_uploader import ReadingUploader
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.journal.entries import RowKind
from hearthbeat_model.features import Feature
from hearthbeat_model.own_things import is_own
from hearthbeat_model.thing_messages import (
    Dated,
    Inventory,
    InventoryStored,
    Report,
    States,
    ThingInfo,
)
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES, Channel

# Keeps a message well inside the broker's limit, even for things with a hundred fields.
THINGS_PER_MESSAGE = 40
INVENTORY_PART_BYTES = MAX_PAYLOAD_BYTES // 2


@dataclass(frozen=True, slots=True)
class _Batch:
    id: str
    reports: dict[str, tuple[Report, float]]
    """Each report, with the time at which its thing was heard."""
    alarms: tuple[str, ...]
    """The things whose report holds their oldest alarm change."""
    suspects: tuple[str, ...]
    silent: tuple[str, ...]
    overdue: tuple[str, ...]
    hold_until: float | None


class ThingReporter:
    """One batch is in flight at a time, so the busier the home, the fuller the batches.

    A thing's unsent reports merge into one. The exception is an alarm: each of its changes is sent,
    and ahead of other reports.
    """

    def __init__(
        self, turn: Turn, things: Things, recorder: Recorder, readings: ReadingUploader
    ) -> None:
        self._readings = readings
        self._recorder = recorder
        self._turn = turn
        self._things = things
        self._inventory_id: str | None = None
        self._has_inventory = False
        self._batch: _Batch | None = None
        self._waiting = {a: None for a, known in things.known.items() if known.news is not None}
        self._alarming = {a: None for a, known in things.known.items() if known.alarm_changes}
        self._suspects: dict[str, None] = {}
        self._silent: dict[str, None] = {}
        self._overdue: dict[str, None] = {}
        self._hold_until: float | None = None

    def connected(self) -> None:
        if self._inventory_id:
            self._turn.repeat("inventory", self._send_inventory)
        if self._batch:
            self._turn.repeat("states", self._send_batch)
        self._flush_later()

    def inventory_changed(self) -> None:
        self._has_inventory, self._inventory_id = True, self._turn.new_id()
        self._turn.repeat("inventory", self._send_inventory)

    def resync(self) -> None:
        if self._has_inventory and not self._inventory_id:
            self.inventory_changed()
        for address, known in self._things.known.items():
            if known.heard_at is not None:
                self._note(address, [*known.state, *known.ignored])

    def heard(self, address: str, fields: Iterable[str]) -> None:
        self._silent.pop(address, None)
        self._overdue.pop(address, None)
        self._suspects.pop(address, None)
        self._note(address, fields)

    def unknown(self, address: str, fields: Sequence[str]) -> None:
        if fields:
            self._recorder.note(address, RowKind.UNKNOWN, fields)
            self._note(address, fields)

    def suspect(self, address: str) -> None:
        self._suspects[address] = None
        self._flush_later()

    def silent(self, address: str) -> None:
        self._silent[address] = None
        self._flush_later()

    def overdue(self, address: str) -> None:
        self._overdue[address] = None
        self._flush_later()

    def hold_notices(self, until: float) -> None:
        """Ask the platform to delay its notification of dead things, since more may be found."""
        self._hold_until = until
        self._flush_later()

    def inventory_stored(self, message: InventoryStored) -> None:
        if message.id == self._inventory_id:
            self._readings.inventory_stored(message)
            self._inventory_id = None
            self._turn.timers.cancel("inventory")
            self._flush_later()

    def states_stored(self, id: str) -> None:
        if self._batch is None or id != self._batch.id:
            return
        for address in self._batch.alarms:
            if known := self._things.known.get(address):
                known.alarm_changes = known.alarm_changes[1:]
                self._things.save(address)
                if known.alarm_changes:
                    self._alarming[address] = None
        for address in self._batch.reports:
            if address not in self._waiting and (known := self._things.known.get(address)):
                known.news = None
                self._things.save_unless_postponed(address)
        self._batch = None
        self._turn.timers.cancel("states")
        self._readings.reports_stored()
        self._flush_later()

    def _note(self, address: str, fields: Iterable[str]) -> None:
        known = self._things.known[address]
        known.news = list(dict.fromkeys([*(known.news or ()), *fields]))
        self._things.save_unless_postponed(address)
        self._waiting[address] = None
        if known.alarm_changes:
            self._alarming[address] = None
        self._flush_later()

    def _flush_later(self) -> None:
        self._turn.afterwards("states", self._flush)

    def _flush(self) -> None:
        # The platform cannot store the state of a thing that it has not been told of.
        if self._batch or self._inventory_id or not self._turn.connected:
            return
        reports: dict[str, tuple[Report, float]] = {}
        alarms, overtaken = [], []
        while (self._alarming or self._waiting) and len(reports) < THINGS_PER_MESSAGE:
            [address] = _take(self._alarming or self._waiting, 1)
            self._waiting.pop(address, None)
            dated = self._readings.take(address)
            if (known := self._things.known.get(address)) is None or known.heard_at is None:
                continue
            reports[address] = _report(address, known, dated), known.heard_at
            if known.alarm_changes:
                alarms.append(address)
                (field, value, at), *later = known.alarm_changes
                if later or known.state.get(field) != value:
                    reports[address] = (
                        Report(address=address, state={field: value}, readings=dated),
                        at,
                    )
                    overtaken.append(address)
        self._waiting.update(dict.fromkeys(overtaken))
        suspects = _take(self._suspects, THINGS_PER_MESSAGE)
        silent = _take(self._silent, THINGS_PER_MESSAGE)
        overdue = _take(self._overdue, THINGS_PER_MESSAGE)
        hold, self._hold_until = self._hold_until, None
        if reports or suspects or silent or overdue or hold is not None:
            id = self._turn.new_id()
            self._batch = _Batch(id, reports, tuple(alarms), suspects, silent, overdue, hold)
            self._turn.repeat("states", self._send_batch)

    def _send_batch(self) -> None:
        assert self._batch is not None
        batch, now = self._batch, self._turn.now
        reports = tuple(
            report.model_copy(update={"age_ms": min(int((now - at) * 1000), 10**12)})
            for report, at in batch.reports.values()
        )
        # A thing that has spoken since the batch was made is no longer silent.
        silent = tuple(address for address in batch.silent if address not in self._waiting)
        hold = batch.hold_until
        message = States(
            id=batch.id,
            reports=reports,
            suspects=batch.suspects,
            silent=silent,
            overdue=tuple(address for address in batch.overdue if address not in self._waiting),
            searching_ms=None if hold is None else max(int((hold - now) * 1000), 0),
        )
        self._turn.send(Channel.THINGS, message)

    def _send_inventory(self) -> None:
        assert self._inventory_id is not None
        parts = _in_parts(it for it in self._things.info.values() if not is_own(it.address))
        for part, some in enumerate(parts):
            message = Inventory(
                id=self._inventory_id,
                part=part,
                parts=len(parts),
                things=tuple(some),
                features=tuple(Feature),
            )
            self._turn.send(Channel.THINGS, message)


def _in_parts(things: Iterable[ThingInfo]) -> list[list[ThingInfo]]:
    """Split the inventory by count and by size. Forty things with dozens of settings each would not
    fit one message.
    """
    parts: list[list[ThingInfo]] = [[]]
    filled = 0
    for thing in things:
        size = len(thing.encode())
        if len(parts[-1]) == THINGS_PER_MESSAGE or (
            filled and filled + size > INVENTORY_PART_BYTES
        ):
            parts.append([])
            filled = 0
        parts[-1].append(thing)
        filled += size
    return parts


def _report(address: str, known: ThingRecord, dated: tuple[Dated, ...] | None) -> Report:
    """The report of a thing's unsent fields. A field whose last reading was impossible is sent
    under `ignored`, and its older value is left out.
    """
    unsent = known.news or ()
    state = {f: known.state[f] for f in unsent if f in known.state and f not in known.ignored}
    at = dated[0][0] if dated and len(dated) == 1 and dated[0][1] == state else None
    return Report(
        address=address,
        state=state,
        at=at,
        readings=dated if at is None else None,
        ignored={f: known.ignored[f] for f in unsent if f in known.ignored},
        unknown=tuple(f for f in unsent if f not in known.state and f not in known.ignored),
    )


def _take(addresses: dict[str, None], most: int) -> tuple[str, ...]:
    taken = tuple(islice(addresses, most))
    for address in taken:
        del addresses[address]
    return taken
