"""Getting a home's set of routines onto its hub: versions, retries, receipts and handover.

A hub confirms the set that it holds with a *receipt*. The set is sent until the two match.

Only one hub, the *holder*, is ever sent routines. While another hub is assigned, or the home is
deleted, the holder is sent an empty set. Its receipt for that, or its deletion, passes the role on.
A new holder is also sent an empty set until its first receipt. So a hub that has never answered has
never had routines, and a handover does not wait for it.

A receipt for a set that was never issued here means that this database was restored from a backup.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple, assert_never

from hearthbeat_model import chunks
from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.routine import NotExecutable
from hearthbeat_model.run_messages import Chunk, Receipt, ReceiptStored, RunsDown
from hearthbeat_routines.core import abilities
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.contents import Contents

FIRST_RETRY = timedelta(seconds=2)
# The longest pause between retries. It can be long, because the receipt of a hub that reconnects
# prompts a retry.
SLOWEST_RETRY = timedelta(minutes=5)
LONG_OUT_OF_SYNC = timedelta(minutes=2)
MAX_VERSION = 2**31 - 1
REMEMBERED_SETS = 64


@dataclass(frozen=True)
class Place:
    """A home's time zone and position. A higher `revision` is newer."""

    revision: int
    zone: str
    latitude: float
    longitude: float


@dataclass(frozen=True)
class Assignment:
    """The hub that ingest has assigned to the home, if any. A higher `revision` is newer."""

    revision: int = 0
    hub_id: str | None = None


@dataclass(frozen=True)
class Mark:
    """Identifies one version of a set. A receipt confirms the set by repeating these values."""

    version: int = 0
    crc: int = 0
    size: int = 0


class Form(NamedTuple):
    """One routine as the desired set holds it."""

    fingerprint: str
    since: int
    """The first version of the set that held the routine with this fingerprint."""


@dataclass(frozen=True)
class Installation:
    """What a home's hub should hold, and what it has confirmed.

    This is stored as JSON, so its field names must not change.
    """

    property_id: str
    """The home's id, under the name that stored installations use."""
    place: Place | None = None
    assignment: Assignment = field(default_factory=Assignment)
    deleted: bool = False
    holder: str | None = None
    epoch: int = 0
    """When the holder took over.

    It is a time and not a count, because the holder's mark in the home outlives this database.
    """
    limits: Abilities = field(default_factory=lambda: abilities.FULLEST)
    """The holder's abilities. They are `FULLEST` until the holder has reported its own."""
    desired: Mark = field(default_factory=Mark)
    installed: Mark | None = None
    executable: tuple[str, ...] = ()
    issued: Mapping[int, int] = field(default_factory=dict)
    """The CRC of each version since the installed one."""
    forms: Mapping[str, Form] = field(default_factory=dict)
    edition: int = 0
    """The `EDITION` of the compiler that made the contents."""
    behind_since: datetime | None = None
    sent_at: datetime | None = None
    attempts: int = 0
    due_at: datetime | None = None
    """When the installation next needs a `Tick`."""

    @property
    def owner(self) -> str | None:
        """The hub that may run routines now."""
        return self.holder if self.holder == self.assignment.hub_id and not self.deleted else None

    @property
    def in_sync(self) -> bool:
        return self.owner is not None and self.place is not None and self.installed == self.desired

    def obstacle(self, routine_id: str) -> NotExecutable | None:
        """Why the hub cannot run the routine yet. A routine runs on while others are installed."""
        if self.assignment.hub_id is None:
            return NotExecutable.NO_HUB
        form = self.forms.get(routine_id)
        unchanged = self.owner and self.installed and form and form.since <= self.installed.version
        if (self.in_sync or unchanged) and routine_id in self.executable:
            return None
        return NotExecutable.AWAITING_RECEIPT

    def is_overdue(self, now: datetime) -> bool:
        return self.behind_since is not None and now - self.behind_since >= LONG_OUT_OF_SYNC


@dataclass(frozen=True)
class Tick:
    """Time has passed, or the contents have changed."""


@dataclass(frozen=True)
class Received:
    """A hub has sent a receipt."""

    hub_id: str
    receipt: Receipt
    arrived_at: datetime | None = None


@dataclass(frozen=True)
class HubDeleted:
    hub_id: str


@dataclass(frozen=True)
class HomeDeleted:
    pass


InstallationInput = Tick | Place | Assignment | Received | HubDeleted | HomeDeleted


@dataclass(frozen=True)
class RestoreDifference:
    """How the routines of the backup differ from those that the hub was running."""

    returned: tuple[str, ...]
    dropped: int


@dataclass(frozen=True)
class InstallationOutcome:
    facts: Installation
    messages: tuple[tuple[str, RunsDown], ...] = ()
    """Pairs of a hub's id and a message for it. Send them only after `facts` is stored."""
    emptied: str | None = None
    """The hub of a deleted home that has just shown that it holds nothing."""
    restored: RestoreDifference | None = None


def advance(
    facts: Installation, contents: Contents, input: InstallationInput, now: datetime
) -> InstallationOutcome:
    """Apply one input to an installation, and send the set if that is due.

    If `limits` come out changed, the caller must compile again and follow with a `Tick`.
    """
    if facts.installed is None:
        # An earlier release may have stored its own `FULLEST`, which lacks the newer features.
        facts = replace(facts, limits=abilities.FULLEST)
    replies: list[tuple[str, RunsDown]] = []
    # A hub that waits to become the holder gets no acknowledgement. So it keeps repeating its
    # receipt, which carries the limits that are needed once it takes over.
    if isinstance(input, Received) and (
        input.hub_id == facts.holder or input.hub_id != facts.assignment.hub_id
    ):
        stored = ReceiptStored(version=input.receipt.version, crc=input.receipt.crc)
        replies.append((input.hub_id, stored))
    restored = None
    if isinstance(input, Received) and _shows_a_restore(facts, input):
        ours, theirs = [routine.id for routine in contents.routines], set(input.receipt.executable)
        returned = tuple(id for id in ours if id in facts.executable and id not in theirs)
        restored = RestoreDifference(returned, len(theirs.difference(ours)))
        # A new epoch, since another hub may have been given the home after the backup.
        facts = replace(facts, epoch=_next_epoch(facts, now), forms={})
    facts, data = _aim(_learn(facts, input, now), contents, now)

    emptied = None
    released = facts.holder and not facts.owner and facts.installed in (None, facts.desired)
    if released or (facts.holder is None and facts.assignment.hub_id and not facts.deleted):
        emptied = facts.holder if facts.deleted else None
        facts, data = _aim(
            _pass_to(facts, None if facts.deleted else facts.assignment.hub_id, now), contents, now
        )

    if data is None or facts.holder is None or facts.installed == facts.desired:
        facts = replace(facts, due_at=None, attempts=0, behind_since=None)
    elif not facts.due_at or facts.due_at <= now:
        replies += [(facts.holder, chunk) for chunk in _cut(data, facts)]
        pause = min(FIRST_RETRY * 2 ** min(facts.attempts, 10), SLOWEST_RETRY)
        facts = replace(
            facts,
            sent_at=now,
            attempts=facts.attempts + 1,
            due_at=now + pause,
            behind_since=facts.behind_since or now,
        )
    return InstallationOutcome(facts, tuple(replies), emptied, restored)


def ask_for_receipt(facts: Installation, contents: Contents) -> tuple[str, RunsDown] | None:
    """A message that prompts a receipt. A hub gives one for a chunk of its set or an older one."""
    data = _encode(facts, contents, facts.desired.version)
    if facts.holder and data and facts.in_sync:
        return facts.holder, _cut(data, facts)[0]
    return None


def was_reset(before: Installation, after: Installation) -> bool:
    """Whether the holder has forgotten its set, and with it the runs that it owed results for."""
    return (
        before.holder == after.holder
        and before.installed is not None
        and after.installed is not None
        and before.installed.version > after.installed.version == 0
    )


def _learn(facts: Installation, input: InstallationInput, now: datetime) -> Installation:
    match input:
        case Tick():
            return facts
        case Place():
            newer = facts.place is None or input.revision > facts.place.revision
            return replace(facts, place=input) if newer and not facts.deleted else facts
        case Assignment():
            newer = input.revision > facts.assignment.revision
            return replace(facts, assignment=input) if newer else facts
        case Received():
            return (
                _take_receipt(facts, input.receipt, now) if input.hub_id == facts.holder else facts
            )
        case HubDeleted():
            if input.hub_id == facts.assignment.hub_id:
                facts = replace(facts, assignment=Assignment(facts.assignment.revision))
            return _pass_to(facts, None, now) if input.hub_id == facts.holder else facts
        case HomeDeleted():
            return replace(facts, deleted=True, place=None)
        case _:
            assert_never(input)


def _shows_a_restore(facts: Installation, input: Received) -> bool:
    receipt = input.receipt
    mark = Mark(receipt.version, receipt.crc, receipt.size)
    return (
        input.hub_id == facts.holder
        and facts.installed is not None
        and mark not in (facts.installed, facts.desired)
        and 0 < mark.version < MAX_VERSION // 2
        and (
            mark.version >= facts.desired.version
            or facts.issued.get(mark.version, mark.crc) != mark.crc
        )
    )


def _take_receipt(facts: Installation, receipt: Receipt, now: datetime) -> Installation:
    if not 0 <= receipt.version < MAX_VERSION // 2:
        return facts
    mark = Mark(receipt.version, receipt.crc, receipt.size)
    limits = abilities.reported(receipt.limits, receipt.features)
    # A repeated receipt means a reconnection, or a hub that cannot take the set. So the set is not
    # sent again at once.
    repeated = mark == facts.installed and limits == facts.limits
    desired = facts.desired
    # In a burst of edits each receipt is for an earlier set, and the latest is already on its way.
    catching_up = facts.installed and facts.installed.version < mark.version < desired.version
    due_at = facts.sent_at + FIRST_RETRY if (repeated or catching_up) and facts.sent_at else now
    if mark != desired and mark.version >= desired.version:
        # The hub is ahead, as after a restore from backup: the next version must pass its own.
        desired = Mark(mark.version)
    return replace(
        facts,
        desired=desired,
        installed=mark,
        executable=receipt.executable,
        issued={version: crc for version, crc in facts.issued.items() if version > mark.version},
        limits=limits,
        due_at=due_at,
    )


def _next_epoch(facts: Installation, now: datetime) -> int:
    return max(facts.epoch + 1, int(now.timestamp()))


def _pass_to(facts: Installation, hub_id: str | None, now: datetime) -> Installation:
    """Make `hub_id` the holder, about which nothing is known yet."""
    return replace(
        facts,
        holder=hub_id,
        epoch=_next_epoch(facts, now),
        limits=abilities.FULLEST,
        installed=None,
        executable=(),
        behind_since=None,
        attempts=0,
        due_at=now,
    )


def _aim(
    facts: Installation, contents: Contents, now: datetime
) -> tuple[Installation, bytes | None]:
    """Encode the set that the holder should have, under a new version if it has changed."""
    version = facts.desired.version
    data = _encode(facts, contents, version)
    if data is None:
        return facts, data
    if Mark(version, chunks.checksum(data), len(data)) == facts.desired:
        return (facts if facts.forms else _with_forms(facts, contents)), data
    data = _encode(facts, contents, version + 1)
    assert data is not None
    desired = Mark(version + 1, chunks.checksum(data), len(data))
    issued = dict([*facts.issued.items(), (desired.version, desired.crc)][-REMEMBERED_SETS:])
    facts = replace(facts, desired=desired, issued=issued, attempts=0, due_at=now)
    return _with_forms(facts, contents), data


def _with_forms(facts: Installation, contents: Contents) -> Installation:
    forms = {}
    if facts.owner and facts.installed and (place := facts.place):
        for id, fingerprint in contents.fingerprints(
            f"{place.zone} {place.latitude} {place.longitude}"
        ).items():
            old = facts.forms.get(id)
            same = old and old.fingerprint == fingerprint
            forms[id] = old if old and same else Form(fingerprint, facts.desired.version)
    return replace(facts, forms=forms)


def _encode(facts: Installation, contents: Contents, version: int) -> bytes | None:
    empty = InstalledSet(
        protocol=2,
        version=version,
        property_id=facts.property_id,
        epoch=0,
        zone="UTC",
        latitude=0,
        longitude=0,
    )
    if facts.holder is None:
        return None
    if facts.owner and facts.place is None:
        return None
    if facts.owner is None or facts.place is None or facts.installed is None:
        return empty.encode()
    heading = {
        "epoch": facts.epoch,
        "zone": facts.place.zone,
        "latitude": round(facts.place.latitude, 6),
        "longitude": round(facts.place.longitude, 6),
    }
    return contents.under(empty.model_copy(update=heading))


def _cut(data: bytes, facts: Installation) -> list[Chunk]:
    pieces = chunks.split(data, facts.limits.chunk_bytes)
    return [
        Chunk(**vars(facts.desired), index=index, count=len(pieces), text=text)
        for index, text in enumerate(pieces)
    ]
