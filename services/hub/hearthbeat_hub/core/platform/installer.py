"""Installs the platform's set of routines, whole or not at all.

It also sends the receipt that says which set the hub has, and tracks which hub owns the home.
"""

import logging
from collections.abc import Callable
from datetime import timedelta
from zoneinfo import ZoneInfo

from pydantic import ConfigDict, ValidationError

from hearthbeat_hub.core.runs.plan import Plan, plan_of
from hearthbeat_hub.core.turn import Stored, Turn
from hearthbeat_hub.route import OwnerMark
from hearthbeat_model import installed
from hearthbeat_model.chunks import LARGEST, checksum
from hearthbeat_model.document import Message
from hearthbeat_model.features import Feature
from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.run_messages import Chunk, Receipt, ReceiptStored
from hearthbeat_model.topics import Channel

log = logging.getLogger(__name__)

SET = "set"
RIVAL = "rival"
# How often the receipt is sent again. A run's report that arrives after the platform was restored
# from a backup opens a run there that only a receipt can close.
RECEIPT_PAUSE = timedelta(hours=1).total_seconds()
# How long a partly received set keeps older versions out. It must end, since a platform that was
# restored from a backup never sends the rest.
CHUNK_PATIENCE = timedelta(seconds=10).total_seconds()


class _Rival(Message):
    """The newest mark seen from another hub."""

    epoch: int


class _Named(Message):
    model_config = ConfigDict(extra="allow")

    id: str


class _UnreadSet(InstalledSet):
    routines: tuple[_Named, ...] = ()  # type: ignore[assignment]
    shadows: tuple[_Named, ...] = ()  # type: ignore[assignment]


def _receipt(version: int, data: bytes, executable: tuple[str, ...]) -> Receipt:
    return Receipt(
        limits=LARGEST,
        features=tuple(Feature),
        version=version,
        crc=checksum(data),
        size=len(data),
        executable=executable,
    )


def _parse(data: bytes) -> InstalledSet:
    """Parse a set. A routine with any part that this hub does not know is withheld, and the others
    run.

    Shadow routines are put among the routines, each marked `shadow`.
    """
    unread = _UnreadSet.model_validate_json(data)
    routines, withheld = [], list(unread.withheld)
    shadows = (it.model_copy(update={"shadow": True}) for it in unread.shadows)
    for routine in (*unread.routines, *shadows):
        try:
            text = routine.model_dump_json()
            routines.append(installed.InstalledRoutine.model_validate_json(text, extra="forbid"))
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            log.warning("The routine %r cannot run: this hub does not know %r.", routine.id, where)
            withheld.append(routine.id)
    read = {"routines": routines, "shadows": (), "withheld": withheld}
    home = InstalledSet(**vars(unread) | read)
    try:
        ZoneInfo(home.zone)
    except (KeyError, OSError) as error:
        raise ValueError(f"unknown time zone {home.zone!r}") from error
    return home


def _disabled(home: InstalledSet | None) -> set[str]:
    return {routine.id for routine in home.routines if not routine.enabled} if home else set()


def _plans(home: InstalledSet) -> dict[str, Plan]:
    by_id, plans = {routine.id: routine for routine in home.routines}, {}
    for routine in home.routines:
        try:
            plans[routine.id] = plan_of(routine, home, by_id)
        except ValueError as error:
            log.warning("The routine %r cannot run: %s", routine.id, error)
    return plans


class Installer:
    def __init__(
        self,
        turn: Turn,
        hub_id: str,
        stored: Stored,
        on_change: Callable[[], None],
        open_runs: Callable[[], tuple[str, ...] | None],
    ) -> None:
        self._turn = turn
        self._hub_id = hub_id
        self._on_change = on_change
        self._open_runs = open_runs
        self._owes_runs = False
        self._routine_ids: set[str] = set()
        self.just_disabled: set[str] = set()
        """The routines that the last install changed to disabled."""
        self.home: InstalledSet | None = None
        self.plans: dict[str, Plan] = {}
        self.thing_ids: dict[str | None, str] = {}
        self._receipt = _receipt(0, b"", ())
        self._rival = _Rival.model_validate_json(stored[RIVAL]).epoch if RIVAL in stored else 0
        self._arriving: tuple[int, int, int, int] | None = None
        self._pieces: dict[int, bytes] = {}
        self._piece_at = turn.now
        if SET in stored:
            self._adopt(_parse(stored[SET]), stored[SET])

    @property
    def deposed(self) -> bool:
        """Whether a newer hub has taken over the home, so that this one must run nothing."""
        return self.home is not None and self._rival > self.home.epoch

    def exists(self, routine_id: str) -> bool:
        return routine_id in self._routine_ids

    def send_receipt(self) -> None:
        self._turn.repeat("receipt", self._send_receipt)

    def runs_became_known(self) -> None:
        if self._owes_runs:
            self.send_receipt()

    def receipt_stored(self, stored: ReceiptStored) -> None:
        if (stored.version, stored.crc) == (self._receipt.version, self._receipt.crc):
            self._turn.timers.cancel("receipt")
            self._turn.timers.set("next_receipt", self._turn.now + RECEIPT_PAUSE, self.send_receipt)

    def marked(self, mark: OwnerMark) -> None:
        if mark.hub_id != self._hub_id and mark.epoch > self._rival:
            self._rival = mark.epoch
            self._turn.save(RIVAL, _Rival(epoch=mark.epoch))
            self._turn.durable = True
            if self.deposed:
                log.warning("The hub %r has taken over this home's routines.", mark.hub_id)
                self._on_change()

    def take(self, chunk: Chunk) -> None:
        held, limits = self._receipt, LARGEST
        if chunk.version < held.version or (chunk.version, chunk.crc) == (held.version, held.crc):
            if "receipt" not in self._turn.timers:
                self.send_receipt()
            return
        piece = chunk.text.encode()
        if not (
            0 <= chunk.index < chunk.count <= limits.chunks
            and chunk.size <= limits.set_bytes
            and len(piece) <= limits.chunk_bytes
        ):
            log.warning("Version %d of the routines is beyond this hub's limits.", chunk.version)
            return
        identity = (chunk.version, chunk.crc, chunk.size, chunk.count)
        if identity != self._arriving:
            abandoned = self._turn.now - self._piece_at > CHUNK_PATIENCE
            if self._arriving and chunk.version < self._arriving[0] and not abandoned:
                return
            self._arriving, self._pieces = identity, {}
        self._pieces[chunk.index], self._piece_at = piece, self._turn.now
        if len(self._pieces) == chunk.count:
            data = b"".join(self._pieces[index] for index in range(chunk.count))
            self._arriving, self._pieces = None, {}
            self._install(chunk, data)

    def _send_receipt(self) -> None:
        runs = self._open_runs()
        self._owes_runs = runs is None
        self._turn.send(Channel.RUNS, self._receipt.model_copy(update={"runs": runs}))

    def _install(self, last: Chunk, data: bytes) -> None:
        try:
            if len(data) != last.size or checksum(data) != last.crc:
                raise ValueError("its checksum is wrong")
            home = _parse(data)
            if home.version != last.version:
                raise ValueError(f"it calls itself version {home.version}")
        except ValueError as error:
            log.warning("Version %d of the routines was not installed: %s", last.version, error)
            return
        self._turn.save(SET, data)
        self._turn.durable = True
        self.just_disabled = _disabled(home) - _disabled(self.home)
        self._adopt(home, data)
        log.info("Installed version %d, with %d routines.", home.version, len(self.plans))
        self.send_receipt()
        self._on_change()

    def _adopt(self, home: InstalledSet, data: bytes) -> None:
        self.home, self.plans = home, _plans(home)
        self._routine_ids = {*(routine.id for routine in home.routines), *home.withheld}
        self.thing_ids = {thing.address: thing.id for thing in home.things if thing.address}
        self._receipt = _receipt(home.version, data, tuple(self.plans))
        if home.epoch and not self.deposed:
            self._turn.calls.append(OwnerMark(self._hub_id, home.epoch))
