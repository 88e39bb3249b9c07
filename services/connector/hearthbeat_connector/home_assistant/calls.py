"""From a job to Home Assistant's service calls."""

from typing import assert_never

from pydantic import JsonValue

from hearthbeat_connector.home_assistant.things import Choices, Entities
from hearthbeat_hub.home_assistant.mapping.calls import Call, Impossible, for_state
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_model.agreement import Change, expected
from hearthbeat_model.connectors import (
    MusicOperation,
    SayOperation,
    SecurityOperation,
    SetOperation,
)
from hearthbeat_model.routine import MusicAction, SecurityMode

_ALARM_SERVICES = {
    SecurityMode.HOME: "alarm_arm_home",
    SecurityMode.AWAY: "alarm_arm_away",
    SecurityMode.OFF: "alarm_disarm",
}


def for_change(change: Change, entity: Entity, degrees: str, choices: Choices) -> list[Call]:
    match change:
        case SetOperation():
            return for_state(expected(change), entity, degrees, change.transition_seconds)
        case MusicOperation():
            return _music(change, entity.entity_id)
        case SecurityOperation():
            code: dict[str, JsonValue] = {"code": choices.alarm_code} if choices.alarm_code else {}
            return [Call(entity.entity_id, _ALARM_SERVICES[change.mode], code)]
        case _:
            assert_never(change)


def for_speech(say: SayOperation, player: Entity, entities: Entities, choices: Choices) -> Call:
    engines = [
        entity_id
        for entity_id, entity in entities.items()
        if entity_id.startswith("tts.") and choices.tts in (None, entity_id)
        if entity and not entity.unavailable
    ]
    # Home Assistant reports success for a call on an engine that is not there.
    if not engines:
        raise Impossible("no_speech_engine")
    data: dict[str, JsonValue] = {"media_player_entity_id": player.entity_id, "message": say.text}
    return Call(min(engines), "speak", data)


def _music(music: MusicOperation, player: str) -> list[Call]:
    calls = []
    if music.volume is not None:
        calls.append(Call(player, "volume_set", {"volume_level": music.volume / 100}))
    if music.action is MusicAction.PAUSE:
        calls.append(Call(player, "media_pause"))
    elif music.media:
        media: dict[str, JsonValue] = {
            "media_content_id": music.media,
            "media_content_type": "music",
        }
        calls.append(Call(player, "play_media", media))
    else:
        calls.append(Call(player, "media_play"))
    return calls
