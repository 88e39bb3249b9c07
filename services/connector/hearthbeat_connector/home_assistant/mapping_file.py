"""The `--mapping` file, which says what entities stand for each coffee machine."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from hearthbeat_model.document import Document, Name

MAX_BYTES = 64 * 1024


class MappingError(Exception):
    pass


def _word(value: object) -> object:
    """A state as Home Assistant spells it, whatever YAML made of it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return " ".join(str(value).lower().split()) if isinstance(value, str | int | float) else value


def _name(value: object) -> object:
    return " ".join(str(value).split()) if isinstance(value, str | int | float) else value


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


_Word = Annotated[str, BeforeValidator(_word)]
_Switch = Annotated[_Word, StringConstraints(pattern=r"^(switch|input_boolean)\.[a-z0-9_]+$")]
_EntityId = Annotated[_Word, StringConstraints(pattern=r"^[a-z_]+\.[a-z0-9_]+$")]
_EXPECTED = {
    "switch": "must be a switch's entity id, such as switch.espresso",
    "status": "must be an entity id, such as sensor.espresso_status",
}


class CoffeeMachine(Document):
    switch: _Switch
    status: _EntityId
    ready: Annotated[tuple[_Word, ...], BeforeValidator(_listed), Field(min_length=1)] = (
        "ready",
        "on",
    )
    name: Annotated[Name | None, BeforeValidator(_name)] = None


class _File(Document):
    coffee_machines: tuple[CoffeeMachine, ...] = Field(alias="coffee_machines")


def parse(content: bytes) -> tuple[CoffeeMachine, ...]:
    if len(content) > MAX_BYTES:
        raise MappingError(f"it is over the limit of {MAX_BYTES // 1024} KiB")
    try:
        tree = YAML().load(content)
    except MarkedYAMLError as error:
        hint = " (the file has no-break spaces)" if "\xa0".encode() in content else ""
        raise MappingError(f"line {error.problem_mark.line + 1}: {error.problem}{hint}") from None
    except (YAMLError, ValueError, OverflowError, AssertionError, RecursionError) as error:
        raise MappingError(f"it is not YAML in UTF-8: {error}") from None
    try:
        machines = _File.model_validate(tree).coffee_machines
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        path = fault["loc"]
        key = next((part for part in reversed(path) if isinstance(part, str)), "the file")
        match fault["type"]:
            case "extra_forbidden":
                keys = (CoffeeMachine if len(path) > 1 else _File).model_fields
                why = f"is not a known key; use {', '.join(keys)}"
            case "missing":
                why = "is missing"
            case "string_type" if fault["input"] is None:
                why = "has no value"
            case "string_pattern_mismatch":
                why = _EXPECTED[key]
            case "model_type" | "tuple_type":
                why = "must list machines: `coffee_machines: [{switch: ..., status: ...}]`"
            case _:
                why = f"is wrong: {fault['msg']}"
        raise MappingError(f"line {_line(tree, path)}: {key} {why}") from None
    switches = set()
    for index, machine in enumerate(machines):
        if machine.switch in switches:
            line = _line(tree, ("coffee_machines", index, "switch"))
            raise MappingError(f"line {line}: {machine.switch} is another machine's switch")
        switches.add(machine.switch)
    return machines


def _line(node: Any, path: tuple[int | str, ...]) -> int:
    """The line number of the deepest part of `path` that the file has."""
    line = 0
    for part in path:
        if not isinstance(node, CommentedMap | CommentedSeq) or part not in (node.lc.data or {}):
            break
        line, node = node.lc.data[part][0], node[part]
    return line + 1
