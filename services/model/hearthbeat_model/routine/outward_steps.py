"""The steps that reach beyond the home's things. Only an owner may save one."""

import re
from typing import Annotated, Literal

from pydantic import Field, JsonValue, StrictBool, ValidationInfo, field_validator

from hearthbeat_model.action_guard import objection_to_data
from hearthbeat_model.document import Document, Name, Text
from hearthbeat_model.outward_values import ActionName, HeaderName, Topic, Url
from hearthbeat_model.routine.form import shown, titled
from hearthbeat_model.routine.words import HttpMethod
from hearthbeat_model.templates import SMALL, Computable, Data, Template, source_of
from hearthbeat_model.web_addresses import check_url_template


def _without_templates(data: JsonValue) -> JsonValue:
    if source_of(data) is not None:
        return None
    if isinstance(data, dict):
        return {key: _without_templates(part) for key, part in data.items()}
    return list(map(_without_templates, data)) if isinstance(data, list) else data


class CallStep(Document):
    """Call a Home Assistant action."""

    model_config = titled(
        "Call Home Assistant",
        icon="home",
        group="Beyond the home",
        needs="owner",
        reads="Call {action} in Home Assistant",
    )

    kind: Literal["call"]
    action: Annotated[ActionName, shown("Action", example="scene.turn_on")]
    """The action, such as `scene.turn_on`."""
    data: Annotated[Annotated[dict[str, JsonValue], SMALL] | None, shown("Data", key="Key")] = (
        Field(
            None,
            description="The action's data, with its target, such as entity_id.",
            validate_default=True,
        )
    )

    @field_validator("data")
    @classmethod
    def _unguarded(
        cls, data: dict[str, JsonValue] | None, info: ValidationInfo
    ) -> dict[str, JsonValue] | None:
        if not isinstance(literal := _without_templates(data or {}), dict):
            raise ValueError("must have its keys written out. Each value may be a template")
        if objection := objection_to_data(info.data.get("action", ""), literal):
            raise ValueError(objection.why)
        return data


class PublishStep(Document):
    """Publish a message on the home's MQTT broker."""

    model_config = titled(
        "Publish by MQTT",
        icon="code",
        group="Beyond the home",
        needs="owner",
        reads="Publish a message on {topic}",
    )

    kind: Literal["publish"]
    topic: Annotated[Topic, shown("Topic", example="display/message")]
    """The topic to publish on."""
    payload: Data = Field("", description="Text is sent as it is, and anything else as JSON.")
    retain: Annotated[StrictBool, shown("Have the broker retain it", advanced=True)] = False
    """Have the broker keep the message for later subscribers."""

    @field_validator("payload")
    @classmethod
    def _empty_if_null(cls, payload: JsonValue) -> JsonValue:
        return "" if payload is None else payload


class HttpStep(Document):
    """Make a web request from the hub."""

    model_config = titled(
        "Make a web request",
        icon="globe",
        group="Beyond the home",
        needs="owner",
        reads="Send a {method} request to {url}",
    )

    kind: Literal["http"]
    method: Annotated[HttpMethod, shown("Method", labels={it: it.upper() for it in HttpMethod})] = (
        HttpMethod.POST
    )
    """The request's method."""
    url: Annotated[
        Computable[Url], shown("URL", control="address", example="https://example.com/hook")
    ]
    """The address. In a template, the host must be written out."""
    headers: Annotated[
        Annotated[dict[HeaderName, Computable[Text]], Field(max_length=20)] | None,
        shown("Headers", key="Header", advanced=True),
    ] = None
    """The request's headers, by name."""
    query: Annotated[
        Annotated[dict[Name, Computable[Text]], Field(max_length=20)] | None,
        shown("Query", key="Parameter", advanced=True),
    ] = None
    """Parameters to add to the address, by name."""
    body: Data = Field(None, description="Text is sent as it is, and anything else as JSON.")

    @field_validator("url")
    @classmethod
    def _host_is_literal(cls, url: str | Template) -> str | Template:
        if isinstance(url, Template):
            check_url_template(url.template)
        return url

    @field_validator("headers")
    @classmethod
    def _one_line_each(
        cls, headers: dict[str, str | Template] | None
    ) -> dict[str, str | Template] | None:
        names = [name.lower() for name in headers or ()]
        for name, value in (headers or {}).items():
            if names.count(name.lower()) > 1:
                raise ValueError(f"must give {name} only once")
            if isinstance(value, str) and re.search(r"[\x00-\x1f\x7f]", value):
                raise ValueError(f"must give {name} as one line, without control characters")
        return headers


OutwardStep = CallStep | PublishStep | HttpStep
