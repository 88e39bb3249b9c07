"""The steps that act on the home's things, or tell its people."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import InitErrorDetails

from hearthbeat_model.document import Document, Id, Name, Text
from hearthbeat_model.routine.form import shown, titled
from hearthbeat_model.routine.triggers import (
    needs_one_of,
)
from hearthbeat_model.routine.words import MusicAction, Priority, SecurityMode
from hearthbeat_model.templates import Computable, Identifier
from hearthbeat_model.typed_input import NOT_A_BOOLEAN
from hearthbeat_model.wanted_state import StepSet, StepTransition

MAX_STEPS = 255
LONGEST_WAIT = 3600
_BREW = "coffee_machine.power"


def starts_coffee(wanted: Mapping[str, object]) -> bool:
    return wanted.get(_BREW) is True


class ThingStep(Document):
    """Set a thing or a variable."""

    model_config = titled(
        "Set a thing",
        icon="light",
        group="Things",
        reads="Set {thingId}: {set}[, over {transitionSeconds}][, until confirmed{waitForResult}]"
        "[, until ready{waitForReady}]",
    )

    kind: Literal["thing"]
    thing_id: Annotated[Id, shown("Thing", control="thing", having="fields")]
    """The thing or variable to set."""
    set: Annotated[StepSet, shown("Set", control="set")]
    """The values to give it, by field, such as `{"light.on": true}`."""
    transition_seconds: Annotated[
        StepTransition | None, shown("Fade (seconds)", control="fade", none="The lamp's own")
    ] = None
    """How long a lamp that can fade should take."""
    wait_for_result: Annotated[
        StrictBool, shown("Go on only once it is confirmed", advanced=True)
    ] = False
    """Later steps run only if this one is `confirmed` or `already_satisfied`."""
    wait_for_ready: Annotated[
        StrictBool, shown("Wait until it is ready and announced", applies={"set": {_BREW: True}})
    ] = False
    """For a coffee machine: wait until the coffee is ready and has been announced."""
    ready_room_ids: Annotated[
        Annotated[tuple[Id, ...], Field(max_length=MAX_STEPS)] | None,
        shown(
            "Announce in",
            control="room",
            hint="With none ticked, the machine's own room.",
            applies={"set": {_BREW: True}},
        ),
    ] = None
    """Where to announce the coffee. The machine's own room, if left out."""

    @field_validator("wait_for_ready", "ready_room_ids")
    @classmethod
    def _only_for_coffee(cls, given: object, info: ValidationInfo) -> object:
        if given and "set" in info.data and not starts_coffee(info.data["set"]):
            raise ValueError("is only for a step that sets coffee_machine.power to true")
        return given


class RoomStep(Document):
    """Set everything in a room, or in the whole home."""

    model_config = titled(
        "Set a room",
        icon="home",
        group="Things",
        reads="Set {roomId}: {set}[, over {transitionSeconds}][, except {excludeThingIds}]",
    )

    kind: Literal["room"]
    room_id: Annotated[Id | None, shown("Room", control="room", none="The whole home")] = None
    """The room. The whole home, if left out."""
    set: Annotated[StepSet, shown("Set", control="set")]
    """The values by field. Each thing gets those that it can take, and variables get none."""
    transition_seconds: Annotated[
        StepTransition | None, shown("Fade (seconds)", control="fade", none="The lamp's own")
    ] = None
    """How long a lamp that can fade should take."""
    exclude_thing_ids: Annotated[
        Annotated[tuple[Id, ...], Field(max_length=2000)] | None,
        shown(
            "Leave unchanged", control="exclusions", hint="The step skips the things that you tick."
        ),
    ] = None
    """The things to leave unchanged."""


class NotifyStep(Document):
    """Notify the household."""

    model_config = titled(
        "Notify the household",
        icon="bell",
        group="Tell",
        reads="[Clear the notification {tag}{clear}][Notify: “{text}”][, to {recipients}]",
    )

    kind: Literal["notify"]
    text: Annotated[
        Computable[Text] | None,
        shown("Message", control="lines", required=True, applies={"clear": False}),
    ] = None
    """The message. It is required unless `clear` is set."""
    title: Annotated[
        Computable[Name] | None, shown("Title", advanced=True, applies={"clear": False})
    ] = None
    """One line above the message."""
    recipients: Annotated[
        Annotated[tuple[Id, ...], Field(min_length=1, max_length=50)] | None,
        shown("Only tell", control="member", hint="With none ticked, everyone.", advanced=True),
    ] = Field(None, description="The ids of the members to tell. Everyone, if left out.")
    priority: Annotated[Priority, shown("Priority", advanced=True)] = Priority.NORMAL
    """How urgent the notification is."""
    tag: Annotated[Computable[Name] | None, shown("Tag", advanced=True)] = Field(
        None, description="Replaces the home's earlier notification with the same tag."
    )
    clear: Annotated[StrictBool, shown("Clear instead", advanced=True)] = Field(
        False, description="Only take away the notification with the tag."
    )

    @model_validator(mode="after")
    def _says_or_clears(self) -> Self:
        if self.clear and (self.tag is None or self.text or self.title):
            raise ValueError("needs a tag, and no text or title, to clear a notification")
        if not self.clear and self.text is None:
            missing: InitErrorDetails = {"type": "missing", "loc": ("text",), "input": None}
            raise ValidationError.from_exception_data("NotifyStep", [missing])
        return self


class SayStep(Document):
    """Speak through a speaker in each of these rooms."""

    model_config = titled(
        "Say something", icon="speech", group="Tell", reads="Say “{text}” in {roomIds}"
    )

    kind: Literal["say"]
    text: Annotated[Computable[Text], shown("Words", control="lines")]
    """The words to speak."""
    room_ids: Annotated[tuple[Id, ...], shown("In", control="room")] = Field(
        min_length=1, max_length=MAX_STEPS
    )
    """The rooms. One speaker in each is used."""


class MusicStep(Document):
    """Play or pause music."""

    model_config = titled(
        "Music",
        icon="speaker",
        group="Things",
        reads="{action} music[ on {thingId}][ in {roomId}][: {media}][, at volume {volume}]",
        starts={"action": "play"},
        either=["roomId", "thingId"],
    )

    kind: Literal["music"]
    thing_id: Annotated[Id | None, shown("Speaker", control="thing", having="speaker")] = None
    """One speaker."""
    room_id: Annotated[Id | None, shown("Room", control="room")] = None
    """A room, for all of its speakers."""
    action: MusicAction
    """What the speakers should do."""
    media: Annotated[
        Computable[Text] | None,
        shown("What to play", none="Whatever was playing", applies={"action": "play"}),
    ] = None
    """What to play. Whatever was playing, if left out."""
    volume: Annotated[
        Computable[Annotated[int, Field(ge=0, le=100), NOT_A_BOOLEAN]] | None,
        shown("Volume (%)", none="Leave unchanged"),
    ] = None
    """The volume in percent. Unchanged, if left out."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        needs_one_of(thingId=self.thing_id, roomId=self.room_id)
        return self


class SecurityStep(Document):
    """Arm or disarm an alarm."""

    model_config = titled(
        "Set the alarm",
        icon="security",
        group="Things",
        reads="Set {thingId} to {mode}",
        starts={"mode": "away"},
        needs="consent",
    )

    kind: Literal["security"]
    thing_id: Annotated[Id, shown("Alarm", control="thing", having="security")]
    """The alarm."""
    mode: SecurityMode
    """The mode to put it in. The routine needs an owner's `securityConsent`."""


class RememberStep(Document):
    """Remember how things are set, for a later restore step."""

    model_config = titled(
        "Remember things",
        icon="bookmark",
        group="Things",
        reads="Remember[ {thingIds}][ everything in {roomId}][ as {name}]",
        either=["thingIds", "roomId"],
    )

    kind: Literal["remember"]
    thing_ids: Annotated[
        Annotated[tuple[Id, ...], Field(min_length=1, max_length=MAX_STEPS)] | None,
        shown("Things", control="thing", having="fields"),
    ] = None
    """The things to remember. Locks and settings are never remembered."""
    room_id: Annotated[Id | None, shown("Room", control="room")] = None
    """A room, for all of its things."""
    name: Annotated[Identifier, shown("Remember as", advanced=True)] = Field(
        "before", description="The name by which a `restore` step of this routine finds it."
    )

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        needs_one_of(thingIds=self.thing_ids, roomId=self.room_id)
        return self


class RestoreStep(Document):
    """Set things back to how an earlier remember step found them."""

    model_config = titled(
        "Restore things",
        icon="undo",
        group="Things",
        reads="Restore what was remembered[ as {name}][, over {transitionSeconds}]",
    )

    kind: Literal["restore"]
    name: Annotated[Identifier, shown("Remembered as", advanced=True)] = "before"
    """The `name` of an earlier `remember` step of this routine and this run."""
    transition_seconds: Annotated[
        Annotated[float, Field(ge=0, le=LONGEST_WAIT), NOT_A_BOOLEAN] | None,
        shown("Fade (seconds)", control="fade", none="The lamp's own"),
    ] = None
    """How long a lamp that can fade should take."""
