"""Writes the command line's `client/resources.py` from the gateway's OpenAPI document.

With `--check` it writes nothing, and fails if that file is out of date.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from hearthbeat_gateway.permissions import APPLICATION
from hearthbeat_gateway.web import app, openapi

OUTPUT = Path(__file__).parent / "hearthbeat_cli/client/resources.py"
HEADER = '''\
"""The API's answers. `make resources` generates this file: do not edit it."""

# Pydantic copies a default for each instance.
# ruff: noqa: RUF012'''

# The schemas that commands read. Those that they refer to come with them.
NAMED = [
    "Attention",
    "Batch",
    "CommandOutcome",
    "DeveloperApp",
    "Endpoint",
    "History",
    "Member",
    "NotificationRaised",
    "Problem",
    "Property",
    "Room",
    "Session",
    "SetAside",
    "User",
]
# Answers that have no name in the document.
UNNAMED = {
    "DeviceWithLogin": "POST /properties/{propertyId}/devices",
    "Fleet": "GET /fleet",
    "Hub": "GET /properties/{propertyId}/hub",
    "Receipt": "POST /routines/{routineId}/run",
    "ReplayOutcome": "POST /set-aside/{messageId}/replay",
    "ThingWithPhone": "POST /properties/{propertyId}/people",
}
# Types that are imported, and not generated.
IMPORTED = {
    "JsonValue": "pydantic.JsonValue",
    "Thing.limits": "hearthbeat_cli.client.resource_base.LimitsOrEmpty",
    "Thing.state": "hearthbeat_model.state.State",
    "Variable": "hearthbeat_model.variables.Variable",
}
OPTIONS = [
    "--input-file-type=jsonschema",
    "--output-model-type=pydantic_v2.BaseModel",
    "--base-class=hearthbeat_cli.client.resource_base.Resource",
    "--target-python-version=3.11",
    "--output-datetime-class=datetime",
    "--capitalise-enum-members",
    "--disable-future-imports",
    "--no-alias",
    "--skip-root-model",
    "--snake-case-field",
    "--strict-nullable",
    "--remove-unused-models-beside-type-overrides",
    "--type-overrides-replace-whole-type",
    f"--type-overrides={json.dumps(IMPORTED)}",
    f"--custom-file-header={HEADER}",
    f"--output={OUTPUT}",
    *("--formatters", "ruff-check", "ruff-format"),
]
EMPTY = {"array": [], "boolean": False, "object": {}}

Schema = dict[str, Any]


class Shapes:
    """Loosens the document's schemas, so that they fit older and newer platforms too.

    An enum becomes text, limits on values go, and a field that can be empty may be left out.
    """

    def __init__(self, published: dict[str, Schema]) -> None:
        self._published = published
        self.found: dict[str, Schema] = {}

    def named(self, name: str) -> Schema:
        if "enum" in self._published[name]:
            return {"type": "string"}
        own_name = "Thing" if name == "Endpoint" else name
        if own_name not in self.found:
            self.found[own_name] = self.loosened(self._published[name])
        return {"$ref": f"#/$defs/{own_name}"}

    def loosened(self, schema: Schema) -> Schema:
        loose: Schema = {}
        for key, value in schema.items():
            match key:
                case "$ref":
                    loose |= self.named(value.rpartition("/")[2])
                case "type" | "format":
                    loose[key] = value
                case "allOf" | "anyOf":
                    loose[key] = [self.loosened(part) for part in value]
                case "items" | "additionalProperties" if value:
                    loose[key] = self.loosened(value)
                case "properties":
                    loose[key] = fields = {name: self._field(it) for name, it in value.items()}
                    loose["required"] = [name for name in fields if "default" not in fields[name]]
        return loose

    def _field(self, schema: Schema) -> Schema:
        field = self.loosened(schema)
        kinds = [part.get("type") for part in field.get("anyOf", [field])]
        if "default" in schema:
            return field | {"default": schema["default"]}
        if "null" in kinds:
            return field | {"default": None}
        return field | {"default": EMPTY[kinds[0]]} if kinds[0] in EMPTY else field


def schemas() -> dict[str, Schema]:
    document = openapi.document("Hearthbeat", "bearer", APPLICATION, app.HANDLERS)
    published = document["components"]["schemas"]
    shapes = Shapes(published)
    for name in NAMED:
        shapes.named(name)
    for name, operation in UNNAMED.items():
        method, path = operation.split()
        success, *_ = document["paths"][path][method.lower()]["responses"].values()
        shapes.found[name] = shapes.loosened(success["content"]["application/json"]["schema"])
    shapes.found["Thing"]["properties"]["limits"] = {"type": "object", "default": {}}  # Never None.
    statuses = published["Device"]["properties"]["status"]["enum"]
    return shapes.found | {"Status": {"type": "string", "enum": statuses}}


if __name__ == "__main__":
    command = [sys.executable, "-m", "datamodel_code_generator", *OPTIONS, *sys.argv[1:]]
    sys.exit(subprocess.run(command, input=json.dumps({"$defs": schemas()}), text=True).returncode)
