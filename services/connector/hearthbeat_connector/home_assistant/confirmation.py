"""Judges from an entity's reports whether a job took effect.

A service call's return proves nothing.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_model.agreement import Change, agrees, expected
from hearthbeat_model.connectors import MusicOperation
from hearthbeat_model.routine import MusicAction
from hearthbeat_model.state import FieldLimits, State, Value

_SPEECH_MARKS = ("/api/tts_proxy/", "media-source://tts/")
# A player reports its start a little late, so a whole message can seem this much too short.
REPORTING_LAG = timedelta(seconds=1.5)


def shown(
    change: Change, limits: FieldLimits, before: Entity, was: State, after: Entity, now: State
) -> State:
    """The state to answer with.

    A field that has not moved, or is still moving, is left out: it is no evidence either way.
    """
    wanted = expected(change)
    unproven = {
        field
        for field, value in wanted.items()
        if after.under_way
        or (now.get(field) == was.get(field) and not _has(now, field, value, limits))
    }
    if isinstance(change, MusicOperation) and change.action is MusicAction.PLAY and change.media:
        content = after.attributes.media_content_id
        if (
            before.state == "playing"
            and change.media != content == before.attributes.media_content_id
        ):
            unproven.add("speaker.playing")
    return {field: value for field, value in now.items() if field not in unproven}


def settled(change: Change, limits: FieldLimits, state: State) -> bool:
    """Whether there is nothing more to wait for."""
    return state.get("lock.jammed") is True or all(
        _has(state, field, value, limits) for field, value in expected(change).items()
    )


def _has(state: State, field: str, wanted: Value, limits: FieldLimits) -> bool:
    return field in state and agrees(field, wanted, state[field], limits.get(field))


@dataclass(frozen=True)
class Playback:
    """One spoken message, followed through its player's reports."""

    before: Entity
    started: datetime | None = None
    content: str | None = None
    length: float | None = None
    ended: bool = False
    played: bool = False

    def after(self, player: Entity) -> "Playback":
        content = player.attributes.media_content_id
        playing = player.state == "playing"
        length = player.attributes.media_duration
        if self.started is None:
            if playing and self._is_the_message(content):
                return replace(self, started=player.last_updated, content=content, length=length)
            return replace(self, ended=not player.known)
        if player.state in ("playing", "buffering") and self.content in (None, content):
            return replace(self, content=content, length=length or self.length)
        if self.length and player.known:
            heard = player.last_updated - self.started + REPORTING_LAG
            return replace(self, ended=True, played=heard.total_seconds() >= self.length)
        # With no length to go by, anything but falling idle may have cut it short.
        return replace(self, ended=True, played=player.state == "idle")

    def _is_the_message(self, content: str | None) -> bool:
        was_playing = self.before.state == "playing"
        if content is None:
            return not was_playing
        is_new = not was_playing or content != self.before.attributes.media_content_id
        return is_new and any(mark in content for mark in _SPEECH_MARKS)
