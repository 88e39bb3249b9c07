"""Results and notices, kept on disk until the platform has stored them.

Only a window of them is in memory, so a long outage costs disk and nothing else.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial

from hearthbeat_hub.core.clocks.clock import TOLERANCE
from hearthbeat_hub.core.runs.report import redated
from hearthbeat_hub.core.turn import LoadCall, Stored, Turn
from hearthbeat_model.run_messages import RUNS_UP, Notice, RunReport
from hearthbeat_model.topics import Channel

PREFIX = "outbox/"
WINDOW = 32
NUMBER = "notice_number"
# A key begins with the steady time of its message.
_TIME_WIDTH = 18
_KEY_ROUNDING = 0.002


def _id_of(message: RunReport | Notice) -> str:
    return message.id if isinstance(message, Notice) else message.run.id


class Outbox:
    def __init__(self, turn: Turn, stored: Stored, on_caught_up: Callable[[], None]) -> None:
        """`on_caught_up` is called when the window has come to hold all that is on disk."""
        self._turn = turn
        self._on_caught_up = on_caught_up
        self._expected: set[str] = set()
        self._window: dict[str, tuple[str, RunReport | Notice]] = {}
        self._more_on_disk = True
        self._count = self._count_at_load = 0
        self._number = int(stored.get(NUMBER, 0))
        self._refill()

    @property
    def run_ids(self) -> list[str] | None:
        """The ids of the results that the platform has not stored, or None if some are only on
        disk.
        """
        held = (id for id, (_, message) in self._window.items() if isinstance(message, RunReport))
        return None if self._more_on_disk else [*held, *sorted(self._expected)]

    def next_number(self) -> int:
        """A rising number for a notice with a tag. It follows the clock, so it keeps rising even if
        the disk is lost.
        """
        self._number = max(self._number + 1, int(self._turn.wall * 1e6))
        self._turn.save(NUMBER, str(self._number).encode())
        return self._number

    def expect(self, run_id: str) -> None:
        """The run has ended, and its result will be posted later in this turn."""
        self._expected.add(run_id)

    def post(self, message: RunReport | Notice) -> None:
        self._expected.discard(_id_of(message))
        self._count += 1
        key = f"{PREFIX}{self._turn.now:0{_TIME_WIDTH}.3f}-{self._count:012}-{_id_of(message)}"
        self._turn.save(key, message)
        if self._more_on_disk or len(self._window) >= WINDOW:
            self._more_on_disk = True
        else:
            self._hold(key, message)

    def send_again(self) -> None:
        for key, message in list(self._window.values()):
            self._hold(key, message)
        self._refill()

    def stored(self, id: str) -> None:
        if held := self._window.pop(id, None):
            self._turn.timers.cancel(held[0])
            self._turn.save(held[0], None)
            self._refill()

    def loaded(self, records: Mapping[str, bytes]) -> None:
        self._more_on_disk = len(records) >= WINDOW or self._count != self._count_at_load
        for key, record in records.items():
            message = RUNS_UP.validate_json(record)
            if isinstance(message, RunReport | Notice) and _id_of(message) not in self._window:
                self._hold(key, message)
        self._refill()
        if not self._more_on_disk:
            self._on_caught_up()

    def _hold(self, key: str, message: RunReport | Notice) -> None:
        self._window[_id_of(message)] = key, message
        self._turn.repeat(key, partial(self._send, key, message))

    def _send(self, key: str, message: RunReport | Notice) -> None:
        if isinstance(message, Notice):
            self._turn.send(Channel.RUNS, message)
        elif not self._turn.clock.checking:
            self._turn.send(Channel.RUNS, self._rightly_dated(key, message))

    def _rightly_dated(self, key: str, report: RunReport) -> RunReport:
        """The report, with its dates corrected if the run ended while the hub's clock was wrong."""
        stretch, finished_at = self._turn.clock.misdated, report.run.finished_at
        posted = float(key.removeprefix(PREFIX)[:_TIME_WIDTH])
        if stretch is None or finished_at is None:
            return report
        shift = posted + stretch.skew - finished_at.timestamp()
        within = stretch.start - _KEY_ROUNDING <= posted <= stretch.end + _KEY_ROUNDING
        if not within or abs(shift) <= TOLERANCE:
            return report
        since = finished_at - timedelta(seconds=posted - stretch.start + _KEY_ROUNDING)
        return report.model_copy(
            update={"run": redated(report.run, since, timedelta(seconds=shift))}
        )

    def _refill(self) -> None:
        if self._more_on_disk and len(self._window) <= WINDOW // 2:
            self._turn.afterwards("outbox", self._load)

    def _load(self) -> None:
        self._count_at_load = self._count
        self._turn.calls.append(LoadCall(PREFIX, WINDOW))
