"""The actions that tell someone or something: notifications and MQTT."""

import re

from hearthbeat_cli.importing.actions.request import ActionRequest, NoStep
from hearthbeat_cli.importing.draft import EntryJson
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import ids_of
from hearthbeat_cli.importing.helper_variables import is_true
from hearthbeat_cli.importing.templates.conversion import data_of, text_of
from hearthbeat_cli.importing.templates.values import Const, Record, Value

_EVERYONE = ("notify", "persistent_notification")
# Notifiers with these words in their names speak, write a file or work a device. They notify no
# member.
_NOT_TO_PEOPLE = (
    "alexa",
    "google_assistant",
    "tts",
    "media_player",
    "file",
    "kodi",
    "webos",
    "_tv",
)
# What the companion app takes as a command, and does not show.
_COMMANDS = (
    "command_",
    "request_location_update",
    "TTS",
    "remove_channel",
    "clear_badge",
    "update_",
)
# Home Assistant still sends a notification that has one of these keys, so it must clear it too.
_RICH = re.compile(r"'data': \{[^{}]*'(actions|image|url|clickAction|attachment)':")
# How a phone shows or sounds a notification.
_LOOKS = frozenset({
    "alert_once", "apns_headers", "channel", "color", "group", "icon_url", "importance", "ledColor",
    "notification_icon", "parse_mode", "persistent", "presentation_options", "push", "sound",
    "critical", "sticky", "subject", "subtitle", "timeout", "vibrationPattern", "visibility",
})  # fmt: skip


def notify(request: ActionRequest) -> list[EntryJson]:
    """Translate a notification. Raises `NoStep` if it has buttons, pictures or links."""
    draft, data, notifier = request.draft, request.data, request.service
    if request.domain == "persistent_notification":
        request.takes("message", "title", "notification_id")
        tag = {"tag": text_of(data["notification_id"])} if "notification_id" in data else {}
        if notifier not in ("create", "dismiss"):
            raise NoStep
        return [
            {"kind": "notify", **tag}
            | (_words(request) if notifier == "create" else {"clear": True})
        ]
    request.takes("message", "title", "data")
    if "message" not in data:
        raise NoStep
    notifiers = [notifier]
    if notifier == "send_message":
        notifiers = [it.partition(".")[2] for it in ids_of(request.target.get("entity_id"))]
    elif request.target:
        raise NoStep
    message, extra = data["message"], _parts(data.get("data"))
    said = str(message.value) if isinstance(message, Const) else ""
    is_for_a_device = any(word in it for it in notifiers for word in _NOT_TO_PEOPLE)
    if is_for_a_device or not notifiers or said.startswith(_COMMANDS):
        raise NoStep
    if extra.keys() - {"tag", "priority", "ttl", *_LOOKS}:
        raise NoStep
    step: EntryJson = {"kind": "notify"} | (
        {"tag": text_of(extra["tag"])} if "tag" in extra else {}
    )
    if said == "clear_notification" and "tag" in extra:
        senders = draft.home.naming(str(step["tag"])) if isinstance(step["tag"], str) else []
        if not senders or any(map(_RICH.search, senders)):
            raise NoStep
        return [step | {"clear": True}]
    if looks := sorted(extra.keys() & _LOOKS):
        draft.changed(f"A notification loses its {', '.join(looks)}.")
    if extra.get("priority") == Const("high"):
        step["priority"] = "high"
    return [step | _words(request) | _recipients(request, notifiers)]


def telegram(request: ActionRequest) -> list[EntryJson]:
    """A plain message is a notification, and each chat stands for a member."""
    request.takes("message", "title", "target", "chat_id", "config_entry_id")
    chats = [
        it
        for key in request.data.keys() & {"target", "chat_id"}
        for it in ids_of(request.known(key))
    ]
    if request.target or "message" not in request.data:
        raise NoStep
    notifiers = [f"telegram_{it}" for it in chats] or ["telegram"]
    return [{"kind": "notify"} | _words(request) | _recipients(request, notifiers)]


def _words(request: ActionRequest) -> EntryJson:
    words = {"text": request.data["message"], "title": request.data.get("title", Const(""))}
    if words["text"] in (Const(""), Const(None)):
        raise NoStep
    return {key: text_of(it) for key, it in words.items() if it not in (Const(""), Const(None))}


def _parts(value: Value | None) -> dict[str, Value]:
    match value:
        case None | Const(value=None):
            return {}
        case Record(parts=parts):
            return dict(parts)
        case Const(value=dict() as known):
            return {key: Const(it) for key, it in known.items()}
    raise NoStep


def _recipients(request: ActionRequest, notifiers: list[str]) -> EntryJson:
    draft, members = request.draft, list[str]()
    for notifier in notifiers:
        found = None if notifier in _EVERYONE else draft.home.directory.recipients(notifier)
        if not found:
            tell = draft.remark if notifier in _EVERYONE else draft.changed
            tell(f"notify.{notifier} becomes a notification to the whole household.")
            return {}
        draft.remark(f"notify.{notifier} becomes a notification, sent as its member has chosen.")
        members += found
    return {"recipients": list(dict.fromkeys(members))}


def publish(request: ActionRequest) -> list[EntryJson]:
    request.takes("topic", "payload", "payload_template", "retain", "qos")
    data = request.data
    if not isinstance(topic := data["topic"], Const):
        raise Unsupported("mqtt.publish has a topic that only the run knows.")
    payload = data.get("payload", data.get("payload_template", Const("")))
    if isinstance(payload, Const) and payload.rendered and isinstance(payload.value, list | dict):
        payload = Const(payload.rendered)
    is_plain = isinstance(payload, Const) and isinstance(payload.value, bool | int | float)
    retain = {"retain": True} if "retain" in data and is_true(request.known("retain")) else {}
    sent = text_of(payload) if is_plain else data_of(payload)
    return [{"kind": "publish", "topic": data_of(topic), "payload": sent, **retain}]
