"""One run of a routine, and what each of its actions came to."""

from pydantic import AwareDatetime, StrictBool, field_validator

from hearthbeat_model.document import Document, Id, Message, Word
from hearthbeat_model.wanted import Wanted


class Cause(Word):
    MANUAL = "manual"
    VOICE = "voice"
    SCREEN = "screen"
    AI = "ai"
    TIME = "time"
    SUN = "sun"
    STATE = "state"
    BUTTON = "button"
    PRESENCE = "presence"


BY_HAND = (Cause.MANUAL, Cause.VOICE, Cause.SCREEN, Cause.AI)


class ActionResult(Word):
    CONFIRMED = "confirmed"
    ALREADY_SATISFIED = "already_satisfied"
    SUPERSEDED = "superseded"
    UNCONFIRMED = "unconfirmed"
    JAMMED = "jammed"
    FAILED = "failed"
    NOT_STARTED = "not_started"

    @property
    def advice(self) -> str | None:
        if self is ActionResult.JAMMED:
            return "Go and look at the lock before trying again: something may be in its way."
        if self is ActionResult.UNCONFIRMED:
            return "Go and look at the device before trying again: it may have acted."
        return None


class RunStatus(Word):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    UNCONFIRMED = "unconfirmed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"

    @property
    def finished(self) -> bool:
        return self not in (RunStatus.QUEUED, RunStatus.RUNNING)


class Start(Document):
    """A request to run a routine by hand."""

    force: StrictBool = False
    cause: Cause = Cause.MANUAL

    @field_validator("cause")
    @classmethod
    def _by_hand(cls, cause: Cause) -> Cause:
        if cause not in BY_HAND:
            raise ValueError(f"must be one of {', '.join(BY_HAND)}")
        return cause


class MemberResult(Message):
    """A member of a group that did not confirm the group's write. The platform adds its name."""

    address: str
    result: ActionResult
    reason: str | None = None
    thing_id: str | None = None
    thing_name: str | None = None


class Action(Message):
    """`result` is absent while the action is under way; the platform adds the words."""

    thing_id: str | None = None
    thing_name: str | None = None
    set: Wanted | None = None
    result: ActionResult | None = None
    reason: str | None = None
    explanation: str | None = None
    advice: str | None = None
    members: tuple[MemberResult, ...] | None = None


class RunStep(Message):
    """A nested routine's actions all stand under the step that names it."""

    index: int
    kind: str
    actions: tuple[Action, ...] = ()
    reason: str | None = None
    started_at: AwareDatetime | None = None
    ends_at: AwareDatetime | None = None
    """When the step's wait ends."""
    skipped: tuple[str, ...] = ()
    """The nested routines whose conditions did not hold, by id."""
    description: str | None = None
    """The step as it read in the version that ran. The platform adds it."""


class Run(Message):
    id: Id
    routine_id: Id
    routine_version: int
    cause: Cause
    status: RunStatus
    reason: str | None = None
    explanation: str | None = None
    triggered_at: AwareDatetime | None = None
    """When its trigger was due or happened, or the person asked."""
    delay_seconds: float | None = None
    """From `triggered_at` to `started_at`. The platform adds it."""
    cancel_requested_at: AwareDatetime | None = None
    """When a cancel was asked for. The platform adds it."""
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None
    steps: tuple[RunStep, ...] = ()
