"""What the generated classes in `resources.py` are built on."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict

from hearthbeat_model.document import Document
from hearthbeat_model.state import FieldLimits


class Resource(Document):
    """Keeps the fields that a newer platform adds, so that `--json` passes them on."""

    model_config = ConfigDict(extra="allow")


LimitsOrEmpty = Annotated[FieldLimits, BeforeValidator(lambda limits: limits or {})]
