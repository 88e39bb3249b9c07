"""One action of Home Assistant's, once its name and its targets are written out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hearthbeat_cli.importing.draft import RoutineDraft
from hearthbeat_cli.importing.durations import number_of
from hearthbeat_cli.importing.readings import SAME, Scale, ValueKind
from hearthbeat_cli.importing.templates.operators import arithmetic
from hearthbeat_cli.importing.templates.values import Const, Value, filtered


class NoStep(Exception):
    """Only Home Assistant can carry out the action, so it stays a `call` step."""


@dataclass(frozen=True)
class ActionRequest:
    draft: RoutineDraft
    domain: str
    service: str
    target: Mapping[str, Any]
    data: Mapping[str, Value]

    def takes(self, *keys: str) -> None:
        """Raise `NoStep` if the action's data has any key but these."""
        if not self.data.keys() <= set(keys):
            raise NoStep

    def needs(self, key: str) -> Value:
        """The value of `key`. Raises `NoStep` unless that is the action's only data."""
        if list(self.data) != [key]:
            raise NoStep
        return self.data[key]

    def known(self, key: str) -> Any:
        """The constant value of `key`. Raises `NoStep` if only a run can know it."""
        if not isinstance(value := self.data[key], Const):
            raise NoStep
        return value.value


def ours(value: Value, scale: Scale = SAME, digits: int | None = None) -> Value:
    """Convert a number from Home Assistant's scale to Hearthbeat's."""
    number = arithmetic(
        arithmetic(number_of(value), "-", Const(scale.offset)), "/", Const(scale.factor)
    )
    if digits is None:
        return number
    return filtered(number, "round", *[Const(digits)] * bool(digits), kind=ValueKind.NUMBER)
