"""The steps that reach beyond the home's things. Only an owner may save one."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, StrictBool

from hearthbeat_model.document import Document, Name, Text
from hearthbeat_model.reaching import ActionName, HeaderName, Topic, Url
from hearthbeat_model.routine.words import HttpMethod
from hearthbeat_model.templates import SMALL, Computable, Data


class CallStep(Document):
    """Call a Home Assistant action."""

    kind: Literal["call"]
    action: ActionName
    data: Annotated[dict[str, JsonValue], SMALL] | None = Field(
        None, description="The action's data, with its target, such as entity_id."
    )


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


OutwardStep = CallStep | PublishStep | HttpStep
