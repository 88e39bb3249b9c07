"""From a job to Home Assistant's service calls."""

from dataclasses import dataclass, field
from typing import assert_never

from pydantic import JsonValue

from hearthbeat_connector.home_assistant import readings
from hearthbeat_connector.home_assistant.entities import Entity
from hearthbeat_connector.home_assistant.readings import ClimateFeature, CoverFeature
from hearthbeat_connector.home_assistant.things import Choices, Entities
from hearthbeat_model.agreement import Change, attainable
from hearthbeat_model.connectors import (
    MusicOperation,
    SayOperation,
    SecurityOperation,
    SetOperation,
)
from hearthbeat_model.routine import MusicAction, SecurityMode
from hearthbeat_model.state import State

_ALARM_SERVICES = {
    SecurityMode.HOME: "alarm_arm_home",
    SecurityMode.AWAY: "alarm_arm_away",
    SecurityMode.OFF: "alarm_disarm",
}


class Impossible(Exception):
    """Its text is the reason for the refusal."""


@dataclass(frozen=True)
class Call:
    entity_id: str
    service: str
    data: dict[str, JsonValue] = field(default_factory=dict)

    def message(self) -> dict[str, JsonValue]:
        return {
            "domain": self.entity_id.partition(".")[0],
            "service": self.service,
            "service_data": self.data,
            "target": {"entity_id": self.entity_id},
        }


def for_change(change: Change, entity: Entity, degrees: str, choices: Choices) -> list[Call]:
    match change:
        case SetOperation():
            limits = readings.limits(entity, degrees)
            wanted = change.state
            for key in ("light.colorTemp", "thermostat.target"):
                if not isinstance(value := wanted.get(key), str | None):
                    wanted[key] = attainable(key, value, limits.get(key))
            wanted = {key.partition(".")[2]: value for key, value in wanted.items()}
            return _set(wanted, entity, degrees)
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


def _set(wanted: State, entity: Entity, degrees: str) -> list[Call]:
    target = entity.entity_id
    match entity.domain, wanted:
        case ("light", _) if wanted.get("on", True):
            return [Call(target, "turn_on", _light(wanted, entity))]
        case _, {"on": on} | {"power": on}:
            return [Call(target, "turn_on" if on else "turn_off")]
        case "lock", {"locked": locked}:
            return [Call(target, "lock" if locked else "unlock")]
        case ("cover", {"position": position}) if entity.supports(CoverFeature.SET_POSITION):
            return [Call(target, "set_cover_position", {"position": position})]
        case "cover", {"position": 0 | 100 as position}:
            return [Call(target, "open_cover" if position else "close_cover")]
        case "cover", _:
            raise Impossible("only_open_or_closed")
        case "climate", _:
            calls = []
            if "mode" in wanted:
                calls.append(Call(target, "set_hvac_mode", {"hvac_mode": wanted["mode"]}))
            if "target" in wanted:
                celsius = float(wanted["target"])
                value = round(celsius * 1.8 + 32) if degrees == "°F" else celsius
                setpoints = _setpoints(entity, str(wanted.get("mode", entity.state)), value)
                calls.append(Call(target, "set_temperature", setpoints))
            return calls
    raise Impossible("unsupported_field")


def _setpoints(thermostat: Entity, mode: str, value: float) -> dict[str, JsonValue]:
    it = thermostat.attributes
    low, high = it.target_temp_low, it.target_temp_high
    shows_range = it.temperature is None and None not in (low, high)
    keeps_range = shows_range and mode == thermostat.state and mode in ("heat", "cool")
    if not thermostat.supports(ClimateFeature.RANGE) or (
        thermostat.supports(ClimateFeature.TARGET) and not keeps_range
    ):
        return {"temperature": value}
    # Home Assistant takes both ends at once, and refuses them crossed.
    if mode == "heat":
        return {"target_temp_low": value, "target_temp_high": max(value, high or value)}
    if mode == "cool":
        return {"target_temp_low": min(value, low or value), "target_temp_high": value}
    raise Impossible("mode_has_no_target")


def _light(wanted: State, light: Entity) -> dict[str, JsonValue]:
    data: dict[str, JsonValue] = {}
    if "brightness" in wanted:
        data["brightness_pct"] = wanted["brightness"]
    # Home Assistant takes one kind of colour in a call.
    if "color" in wanted:
        parts = bytes.fromhex(str(wanted["color"]).removeprefix("#"))
        # Home Assistant's conversion to xy shifts a dim colour's tint.
        modes = light.attributes.supported_color_modes or frozenset()
        gain = 255 / max(parts) if any(parts) and modes - {"color_temp"} == {"xy"} else 1
        data["rgb_color"] = [round(part * gain) for part in parts]
    elif "colorTemp" in wanted:
        data["color_temp_kelvin"] = round(float(wanted["colorTemp"]))
    return data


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
