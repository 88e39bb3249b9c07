"""Results and notices, kept on disk until the platform has stored them.

Only a window of them is in memory, so a long outage costs disk and nothing else.
"""

from collections.abc import Mapping
from functools import partial

from hearthbeat_hub.core.turn import LoadCall, Turn
from hearthbeat_model.run_messages import RUNS_UP, Notice, RunReport
from hearthbeat_model.topics import Channel

PREFIX = "outbox/"
WINDOW = 32


def _id_of(message: RunReport | Notice) -> str:
    return message.id if isinstance(message, Notice) else message.run.id


class Outbox:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._window: dict[str, tuple[str, RunReport | Notice]] = {}
        self._more_on_disk = True
        self._count = self._count_at_load = 0

    def post(self, message: RunReport | Notice) -> None:
        self._count += 1
        key = f"{PREFIX}{self._turn.now:018.3f}-{self._count:012}-{_id_of(message)}"
        self._turn.save(key, message)
        if self._more_on_disk or len(self._window) >= WINDOW:
            self._more_on_disk = True
        else:
            self._hold(key, message)

    def connected(self) -> None:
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

    def _hold(self, key: str, message: RunReport | Notice) -> None:
        self._window[_id_of(message)] = key, message
        self._turn.repeat(key, partial(self._turn.send, Channel.RUNS, message))

    def _refill(self) -> None:
        if self._more_on_disk and len(self._window) <= WINDOW // 2:
            self._turn.afterwards("outbox", self._load)

    def _load(self) -> None:
        self._count_at_load = self._count
        self._turn.calls.append(LoadCall(PREFIX, WINDOW))
