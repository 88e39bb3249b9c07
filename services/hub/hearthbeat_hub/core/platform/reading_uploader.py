"""Gets every reading to the platform, which keeps one for each thing, field and date.

State reports carry readings as they come. Whatever they could not carry is *owed*, and is later
sent from the journal in a *recount*. A recount gives the same dates, so sending too much does no
harm.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from hearthbeat_hub.core.observation.recorder import Recorder
from hearthbeat_hub.core.turn import Stored, Turn
from hearthbeat_hub.journal.entries import Journal, ReadingsPart, Values
from hearthbeat_hub.routes import Routes
from hearthbeat_model.thing_messages import Dated, InventoryStored, Recount
from hearthbeat_model.topics import Channel

KEY = "readings_told"
# The most readings of one thing that one report carries.
MOST_CARRIED = 20
# A recount starts after this pause, so that alarms and the latest states go first.
FIRST_PAUSE = timedelta(seconds=1).total_seconds()
# The pause between parts keeps a recount to under half of the hub's message rate.
PART_PAUSE = timedelta(seconds=0.5).total_seconds()
# The pause between recounts, while a thing keeps giving more readings than reports can carry.
NEXT_PAUSE = timedelta(seconds=10).total_seconds()
# How often progress is saved. After a restart, at most about this much is sent a second time.
SAVE_EVERY_MS = 300_000
# Each reading of a thing gets a ms of its own, so those of a burst are dated a little ahead.
MOST_AHEAD_MS = 1000


class ReadingUploader:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        journal: Journal | None,
        recorder: Recorder,
        stored: Stored,
    ) -> None:
        self._turn = turn
        self._routes = routes
        self._journal = journal
        self._recorder = recorder
        recorder.on_reading = self._heard
        self._told_ms = self._saved_ms = int(stored.get(KEY, 0))
        """The platform has stored every reading from before this date."""
        self._untold: dict[str, list[Dated]] = {}
        self._owed = True
        self._wanted = False
        self._asked_since: datetime | None = None
        self._parts: Iterator[ReadingsPart] | None = None
        self._sent: tuple[Recount, int] | None = None

    def take(self, address: str) -> tuple[Dated, ...] | None:
        """The dated readings for the thing's next report.

        None lets the platform date the report.
        """
        if dated := self._untold.pop(address, None):
            return tuple(dated)
        return () if self._recorder.is_recording else None

    def reports_stored(self) -> None:
        now_ms = self._recorder.now_ms
        if not (self._owed or self._parts) and now_ms - self._told_ms >= SAVE_EVERY_MS:
            self._note_told(min([now_ms, *(dated[0][0] for dated in self._untold.values())]))

    def inventory_stored(self, message: InventoryStored) -> None:
        self._wanted = message.keeps_readings
        if message.recount_since and self._journal:
            self._asked_since = message.recount_since
            since_ms = max(int(message.recount_since.timestamp() * 1000), 0)
            self._told_ms = min(self._told_ms, since_ms)
            self._save()
            self._turn.durable = True
            self._start_over()
        self._go_on_in(FIRST_PAUSE)

    def connected(self) -> None:
        self._go_on_in(FIRST_PAUSE)

    def disconnected(self) -> None:
        self._untold.clear()
        self._start_over()

    def recount_stored(self, id: str) -> None:
        if self._sent and self._sent[0].id == id:
            self._note_told(self._sent[1])
            self._sent = self._asked_since = None
            self._turn.timers.cancel("recount")
            self._go_on_in(PART_PAUSE)

    def _heard(self, address: str, at_ms: int | None, values: Values) -> None:
        if at_ms is not None and self._turn.connected:
            untold = self._untold.setdefault(address, [])
            if len(untold) < MOST_CARRIED:
                untold.append((at_ms, dict(values)))
                return
        self._owed = True
        self._go_on_in(NEXT_PAUSE)

    def _start_over(self) -> None:
        self._owed, self._parts, self._sent = True, None, None
        self._turn.timers.cancel("recount")

    def _go_on_in(self, seconds: float) -> None:
        turn = self._turn
        if self._journal and self._wanted and turn.connected and "recount" not in turn.timers:
            # A recount reads the disk, so it waits until the turn's writes have left.
            turn.timers.set(
                "recount", turn.now + seconds, lambda: turn.afterwards(KEY, self._go_on)
            )

    def _go_on(self) -> None:
        assert self._journal is not None
        if self._sent or not self._turn.connected:
            return
        if self._parts is None and self._owed:
            if not self._recorder.dates_are_final:
                self._go_on_in(FIRST_PAUSE)
                return
            self._recorder.write()
            self._owed = False
            self._parts = self._journal.recount(
                self._told_ms, self._recorder.now_ms + MOST_AHEAD_MS
            )
        if self._parts and (part := next(self._parts, None)):
            self._send(part)
            return
        self._parts = None
        if self._owed:
            self._go_on_in(NEXT_PAUSE)

    def _send(self, part: ReadingsPart) -> None:
        shown = self._routes.shown_name
        message = Recount(
            id=self._turn.new_id(),
            readings=part.readings,
            stretches=tuple(
                it.model_copy(update={"routes_down": tuple(map(shown, it.routes_down))})
                for it in part.stretches
            ),
            asked_since=self._asked_since,
        )
        self._sent = message, part.until_ms - MOST_AHEAD_MS
        self._turn.repeat("recount", lambda: self._turn.send(Channel.THINGS, message))

    def _note_told(self, until_ms: int) -> None:
        self._told_ms = max(self._told_ms, until_ms)
        if self._told_ms - self._saved_ms >= SAVE_EVERY_MS:
            self._save()

    def _save(self) -> None:
        self._saved_ms = self._told_ms
        self._turn.save(KEY, b"%d" % self._told_ms)
