"""What a hub and the routines service say to each other, on the `runs` channel."""

from typing import Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from hearthbeat_model.chunks import Limits
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.connectors import Operation
from hearthbeat_model.document import Id, Message, Word, by_type
from hearthbeat_model.features import Features
from hearthbeat_model.installed import PROTOCOL
from hearthbeat_model.rehearsal_messages import Rehearse, Rehearsed
from hearthbeat_model.releases import Forget
from hearthbeat_model.routine import Priority
from hearthbeat_model.run import ActionResult, Cause, Run


class Chunk(Message):
    """A piece of an installed set. `crc` and `size` are those of the whole set."""

    type: Literal["chunk"] = "chunk"
    version: int
    crc: int
    size: int
    index: int
    count: int
    text: str


class Receipt(Message):
    """What the hub holds; version 0 is nothing.

    Sent on each connection and after each install, until `receipt_stored`.
    """

    type: Literal["receipt"] = "receipt"
    protocol: int = PROTOCOL
    limits: Limits = Field(default_factory=Limits)
    features: Features = ()
    version: int
    crc: int
    size: int
    executable: tuple[str, ...] = ()
    runs: tuple[str, ...] | None = None
    """Every run that is queued or under way, or whose result is not stored yet.

    Absent when the hub does not say.
    """


class ReceiptStored(Message):
    type: Literal["receipt_stored"] = "receipt_stored"
    version: int
    crc: int


class Offer(Message):
    """A start by hand. The hub runs an id at most once, and never after the offer expires."""

    type: Literal["offer"] = "offer"
    run_id: Id
    attempt: int
    routine_id: str
    routine_version: int
    cause: Cause
    force: bool = False
    trigger_id: str | None = None
    expires_at: AwareDatetime
    requested_at: AwareDatetime | None = None
    """When the person asked. An unlock that is held more than 30 s past it is not sent."""


class Decision(Word):
    ACCEPTED = "accepted"
    BUSY = "busy"
    REFUSED = "refused"


class OfferAnswer(Message):
    """`busy` and `refused` are promises: a repeat of that attempt will not run either."""

    type: Literal["offer_answer"] = "offer_answer"
    run_id: Id
    attempt: int
    decision: Decision
    reason: str | None = None


class Free(Message):
    """The hub answered `busy` and no longer is. Only a hint: held runs are retried anyway."""

    type: Literal["free"] = "free"


class Cancel(Message):
    type: Literal["cancel"] = "cancel"
    run_id: Id


class RunReport(Message):
    """A run so far, or its result. The highest `sequence` wins.

    A result repeats until `run_stored`.
    """

    type: Literal["run"] = "run"
    sequence: int
    run: Run
    condition: int | None = None
    """The position of the condition that failed."""


class RunStored(Message):
    type: Literal["run_stored"] = "run_stored"
    run_id: str
    sequence: int


class Notice(Message):
    """A `notify` step. Repeats until `notice_stored`."""

    type: Literal["notice"] = "notice"
    id: Id
    routine_id: str
    text: str
    cause: Cause
    thing_id: str | None = None
    """The thing that triggered the run."""
    title: str | None = None
    recipients: tuple[str, ...] | None = None
    priority: Priority | None = None
    tag: str | None = None
    clear: bool | None = None
    """The notice only takes away the notification with its tag, and its `text` is empty."""
    number: int | None = Field(None, ge=0, lt=2**63)
    """Orders tagged notices, which may arrive in any order. Each is higher than the hub's last."""


class NoticeStored(Message):
    type: Literal["notice_stored"] = "notice_stored"
    id: str


class EffectRequest(Message):
    """Safe to repeat until `effect_answer`: the platform carries out an id once."""

    type: Literal["effect"] = "effect"
    id: Id
    run_id: Id
    routine_id: str
    thing_id: str
    operation: Operation
    expires_at: AwareDatetime
    """On the platform's clock."""


class EffectAnswer(Message):
    type: Literal["effect_answer"] = "effect_answer"
    id: str
    result: ActionResult
    reason: str | None = None


RunsUp = Echo | Receipt | OfferAnswer | Free | RunReport | Notice | EffectRequest | Rehearsed
RunsDown = (
    EchoReply
    | Chunk
    | ReceiptStored
    | Offer
    | Cancel
    | RunStored
    | NoticeStored
    | EffectAnswer
    | Rehearse
    | Forget
)
RUNS_UP: TypeAdapter[RunsUp] = by_type(RunsUp)
RUNS_DOWN: TypeAdapter[RunsDown] = by_type(RunsDown)
