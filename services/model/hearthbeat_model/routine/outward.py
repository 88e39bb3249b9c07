"""The steps that reach beyond the home's things. Only an owner may save one."""

import re
from typing import Annotated, Literal

from pydantic import Field, JsonValue, StrictBool, ValidationInfo, field_validator

from hearthbeat_model.action_guard import objection_to_data
from hearthbeat_model.document import Document, Name, Text
from hearthbeat_model.reaching import ActionName, HeaderName, Topic, Url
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

    kind: Literal["call"]
    action: ActionName
    data: Annotated[dict[str, JsonValue], SMALL] | None = Field(
        None,
        description="The action's data, with its target, such as entity_id.",
        validate_default=True,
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

    kind: Literal["publish"]
    topic: Topic
    payload: Data = Field("", description="Text is sent as it is, and anything else as JSON.")
    retain: StrictBool = False


class HttpStep(Document):
    """Make a web request from the hub."""

    kind: Literal["http"]
    method: HttpMethod = HttpMethod.POST
    url: Computable[Url]
    headers: Annotated[dict[HeaderName, Computable[Text]], Field(max_length=20)] | None = None
    query: Annotated[dict[Name, Computable[Text]], Field(max_length=20)] | None = None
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
