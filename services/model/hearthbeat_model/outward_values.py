"""Checked types for what a routine names outside the home's things: actions, topics and URLs."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, StringConstraints

from hearthbeat_model.action_guard import objection_to_action
from hearthbeat_model.home_topics import topic_matches as topic_matches
from hearthbeat_model.home_topics import topic_to_hear, topic_to_publish
from hearthbeat_model.web_addresses import check_url
from hearthbeat_model.web_addresses import host_of as host_of

LARGEST_HEARD = 16 * 1024
"""In bytes: the largest message or event's data that starts a routine, whose run then holds it."""

_ACTION = r"^[a-z0-9_]+\.[a-z0-9_]+$"
_HEADER = r"^[A-Za-z0-9_-]+$"
# Only the hub sets these headers, since they say where a request goes and where it ends.
HUBS_HEADERS = frozenset({
    "connection", "content-length", "expect", "host", "keep-alive", "proxy-authenticate",
    "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
})  # fmt: skip


def _literal(typed: object) -> object:
    if isinstance(typed, dict) or (isinstance(typed, str) and "{{" in typed):
        raise ValueError("must be written out, with no template")
    return typed


def _action(typed: object) -> object:
    if not isinstance(typed := _literal(typed), str):
        return typed
    if not re.fullmatch(_ACTION, action := typed.strip().lower()):
        raise ValueError("must be a Home Assistant action, such as notify.mobile_app_anna")
    if objection := objection_to_action(action):
        raise ValueError(objection.why)
    return action


def _event(event: str) -> str:
    if event == "*" or not event.isprintable():
        raise ValueError("must be one type of event, such as zha_event")
    return event


def _header(typed: object) -> object:
    if not isinstance(typed, str):
        return typed
    if not re.fullmatch(_HEADER, name := typed.strip()):
        raise ValueError("must be a header's name, made of letters, digits, - and _")
    if name.lower() in HUBS_HEADERS:
        raise ValueError("is a header that only the hub may set")
    return name


_LITERAL = BeforeValidator(_literal)
_TOPIC = StringConstraints(strip_whitespace=True, min_length=1, max_length=255)

ActionName = Annotated[
    str, StringConstraints(pattern=_ACTION, max_length=200), BeforeValidator(_action)
]
EventType = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=64),
    _LITERAL,
    AfterValidator(_event),
]
Topic = Annotated[str, _TOPIC, _LITERAL, AfterValidator(topic_to_publish)]
TopicFilter = Annotated[str, _TOPIC, _LITERAL, AfterValidator(topic_to_hear)]
Url = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2000),
    AfterValidator(check_url),
]
HeaderName = Annotated[
    str, StringConstraints(pattern=_HEADER, max_length=100), BeforeValidator(_header)
]
