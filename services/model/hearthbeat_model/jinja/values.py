"""The values that templates handle: how they print, how much work they are, and what can fail."""

import json
from dataclasses import dataclass
from typing import Any

LONGEST_TEXT = 16_384
MOST_WORK = 10_000
"""The budget of one rendering. Each value read or made counts 1, and text counts by its length."""
_CHARACTERS_TO_A_UNIT = 16
_LARGEST_NUMBER = 2**63 - 1
_JSON = json.JSONEncoder(ensure_ascii=False)


class TemplateFault(ValueError):
    """The template is at fault. The message quotes no value, since one may be a secret."""

    def __init__(self, message: str, *, runaway: bool = False) -> None:
        super().__init__(message)
        self.runaway = runaway


class Unknown(Exception):
    """The template used a reading, or a part of a value, that is not there."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} has no value")
        self.path = path


@dataclass(frozen=True, slots=True)
class Missing:
    """Stands for what is not there, until it meets `default`, `is defined` or any use."""

    path: str


class Meter:
    """Counts the work of one rendering against `MOST_WORK`."""

    def __init__(self) -> None:
        self._left = MOST_WORK

    def count(self, value: object) -> None:
        """Stops at the limit, however often the value holds the same list."""
        waiting = [value]
        self._left -= 1
        while waiting:
            match part := waiting.pop():
                case str():
                    fits(len(part))
                    self._left -= len(part) // _CHARACTERS_TO_A_UNIT
                case int() | float() if not abs(part) <= _LARGEST_NUMBER:
                    raise TemplateFault("the template handles a number that is out of range")
                case list() | tuple():
                    self._left -= len(part)
                    waiting.extend(part)
                case dict():
                    self._left -= 2 * len(part)
                    waiting.extend((*part, *part.values()))
                case None | int() | float() | Missing():
                    pass
                case _:  # MiniJinja's `map(attribute="items")` finds Python's own method.
                    raise Unknown("a part of a value")
            if self._left < 0:
                raise too_much_work()


def too_much_work() -> TemplateFault:
    return TemplateFault("the template takes too much work", runaway=True)


def fits(characters: int) -> None:
    """Called before making text that could be much longer than what it is made from."""
    if characters > LONGEST_TEXT:
        message = f"the template handles text of more than {LONGEST_TEXT} characters"
        raise TemplateFault(message, runaway=True)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def tidy(value: Any) -> Any:
    """The value as JSON data, without binary noise: 21.3 - 21.2 is 0.1, and 20.0 is 20."""
    match value:
        case float():
            number = float(f"{value:.15g}")
            number = round(number, 10) if abs(number) >= 1e-4 else round(number, 12)
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
        case list() | tuple():
            return [tidy(part) for part in value]
        case dict():
            return {as_text(key): tidy(part) for key, part in value.items()}
        case Missing():
            raise Unknown(value.path)
    return value


def as_json(value: object) -> str:
    return _JSON.encode(tidy(value))


def as_text(value: object) -> str:
    """How a value prints. None is nothing, and all else but text is as in JSON."""
    if value is None:
        return ""
    if is_number(value):
        return repr(tidy(value))
    return value if isinstance(value, str) else as_json(value)


def kind_of(value: object) -> str:
    match value:
        case None:
            return "none"
        case bool():
            return "true or false"
        case int() | float():
            return "a number"
        case str():
            return "text"
        case list() | tuple():
            return "a list"
    return "a mapping"
