"""Triggers that hear an event, an MQTT message or a remote."""

from typing import Any

from hearthbeat_cli.importing.draft import Binding, RoutineDraft
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, as_list
from hearthbeat_cli.importing.logic import holding
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.templates.conversion import data_of, value_of
from hearthbeat_cli.importing.templates.entities import optional
from hearthbeat_cli.importing.templates.operators import compared
from hearthbeat_cli.importing.templates.values import Code, Const, filtered
from hearthbeat_cli.importing.triggers.translated_trigger import TranslatedTrigger, TriggerMakers


def _written(draft: RoutineDraft, config: Any, what: str) -> Any:
    if not isinstance(value := value_of(draft, config), Const):
        raise Unsupported(f"A trigger's {what} is a template that only the run can answer.")
    return data_of(value)


def _event(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    if config.get("context"):
        raise Unsupported("An event trigger asks for a context, which the hub does not pass on.")
    data = _written(draft, config.get("event_data"), "event_data")
    events = as_list(_written(draft, config["event_type"], "event_type"))
    return [
        TranslatedTrigger({"kind": "event", "event": it} | ({"data": data} if data else {}))
        for it in events
    ]


def _tag(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    scanners = [{"device_id": it} for it in as_list(config.get("device_id"))] or [{}]
    scans = ({"tag_id": tag} | by for tag in as_list(config["tag_id"]) for by in scanners)
    return [
        TranslatedTrigger({"kind": "event", "event": "tag_scanned", "data": it}) for it in scans
    ]


def _mqtt(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    entry = {"kind": "mqtt", "topic": _written(draft, config["topic"], "topic")}
    if (payload := config.get("payload")) is None:
        return [TranslatedTrigger(entry)]
    if isinstance(payload, bool):
        raise Unsupported("An mqtt trigger's payload has no quotes, so YAML reads it as a boolean.")
    payload = str(_written(draft, payload, "payload"))
    if not (template := config.get("value_template")):
        return [TranslatedTrigger(entry | {"payload": payload})]
    names = {
        "value": Code("trigger.payload", ValueKind.TEXT),
        "value_json": optional("trigger.json"),
    }
    value = value_of(draft.within({name: Binding(it) for name, it in names.items()}), template)
    text = filtered(value, "string", kind=ValueKind.TEXT)
    wanted = Const(payload.lower() if payload in ("True", "False") else payload)
    return [TranslatedTrigger(entry, guard=holding(compared(draft, text, "==", wanted)))]


def _remote(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    device, action = config["device_id"], config["action"]
    if (thing := draft.home.directory.remote(device, action)) is None:
        raise Unsupported(f"No thing of this home has the presses of the device {device}.")
    return [
        TranslatedTrigger(
            {"kind": "button", "thingId": draft.home.used(thing).id, "action": action}
        )
    ]


MAKERS: TriggerMakers = {
    "event": (_event, ("event_type", "event_data", "context")),
    "tag": (_tag, ("tag_id", "device_id")),
    "mqtt": (_mqtt, ("topic", "payload", "value_template", "qos", "encoding")),
    "device": (_remote, ("device_id", "action")),
}
