"""The columns of the table of fields. The rows themselves are in `fields.py`."""

import re
import unicodedata
from dataclasses import dataclass

from hearthbeat_model.document import Word
from hearthbeat_model.state import TOGGLE, FieldType, Value, type_of
from hearthbeat_model.time_of_day import clock_time

LONGEST_CHOICE = 100
LONGEST_TEXT = 255
# Past this a number loses digits in JSON.
LARGEST_NUMBER = 2**53


class Prominence(Word):
    """How a field shows where a thing is listed in one line."""

    CONTROL = "control"
    """Its value shows, and so does a control for it."""
    VALUE = "value"
    IF_TRUE = "if_true"
    NONE = "none"


def is_one_line(text: str) -> bool:
    """Laxer than `isprintable`, which refuses a no-break space and many an emoji."""
    return not any(unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp") for each in text)


@dataclass(frozen=True, slots=True)
class FieldRow:
    """One field, such as `light.on`: what may be set, how reports are judged, and its wording."""

    name: str
    type: FieldType | None
    """None for a variable, or a field with no row of its own, until its thing says."""
    label: str
    """The field's name for people, as it reads in the middle of a sentence."""
    unit: str = ""

    settable: bool = False
    standard: bool = False
    """A connector's thing that lists no `fields` takes this field, if it has the capability."""
    range: tuple[float, float] | None = None
    """The widest range that may be asked for. A thing's own `Limit` may be narrower."""
    whole: bool = False
    clamped: bool = False
    """A thing goes as far as it can, and so takes a value outside its own range."""
    toggles: bool = False
    fades: bool = False
    level_of: str | None = None
    """The on/off field that this level belongs to. While that is false, the level counts as 0."""
    pattern: tuple[str, str] | None = None
    """A regular expression for the field's text in lower case, and the same rule in words."""
    free_text: bool = False
    """Its text may be empty, and as long as `LONGEST_TEXT`."""

    tolerance: float = 0
    """How far a thing's own scale may round a value that it was given."""
    gradual: bool = False
    """A thing takes time to reach a value, so a report of another value means "not yet"."""
    possible: tuple[float, float] | None = None
    """A reading outside this is an error code."""
    alarm: str | None = None
    """For an alarm, what has been detected while the field is true, such as "a leak"."""
    varies: bool = False
    """Some things report another type under this name, such as a concentration of gas."""

    usual: tuple[float, float, float] | None = None
    """The ends and the step of a control, for a thing that gives no range."""
    choices: tuple[str, ...] = ()
    """The choices of a control, for a thing that gives none."""
    prominence: Prominence = Prominence.VALUE
    phrase: str = ""
    """How a value reads in a list of a thing's state, such as "{} open".

    If this is empty, the value follows the label, but a flag with its own `states` has no label.
    """
    states: tuple[str, str] = ("no", "yes")
    """The words for false and for true, as a state: "off" and "on"."""
    claims: tuple[str, str] | None = None
    """The words for false and for true, said of a thing: "is dry" and "detects a leak"."""
    verbs: tuple[str, str] | None = None
    """The words for false and for true, as a command: "unlock" and "lock"."""

    @property
    def tested_type(self) -> FieldType | None:
        return None if self.varies else self.type

    @property
    def expected(self) -> str:
        """What `accepts` wants, in words."""
        match self.type:
            case FieldType.BOOLEAN:
                return f'true, false or "{TOGGLE}"' if self.toggles else "true or false"
            case FieldType.NUMBER:
                kind = "a whole number" if self.whole else "a number"
                if self.range is None:
                    return kind
                return f"{kind} from {self.range[0]:g} to {self.quantity(self.range[1])}"
            case FieldType.TIME:
                return "a time of day as HH:MM or HH:MM:SS"
            case None if self.free_text:
                return f"true, false, a number or one line of at most {LONGEST_TEXT} characters"
            case None:
                return "true, false, a number or a short line of text"
            case _ if self.pattern:
                return self.pattern[1]
            case _:
                longest = LONGEST_TEXT if self.free_text else LONGEST_CHOICE
                return f"one line of at most {longest} characters"

    def accepts(self, value: Value) -> bool:
        """Whether any thing may be asked for this value."""
        if self.is_toggle(value):
            return True
        if not self.is_of_its_type(value):
            return False
        if isinstance(value, str):
            if self.pattern:
                return re.fullmatch(self.pattern[0], value) is not None
            if self.type is FieldType.TIME:
                return clock_time(value) is not None
            if self.free_text:
                return len(value) <= LONGEST_TEXT and is_one_line(value)
            return 0 < len(value) <= LONGEST_CHOICE and value.isprintable()
        low, high = self.range or (-LARGEST_NUMBER, LARGEST_NUMBER)
        return low <= value <= high and (not self.whole or value == int(value))

    def is_toggle(self, value: object) -> bool:
        return self.toggles and isinstance(value, str) and value.lower() == TOGGLE

    def is_of_its_type(self, value: Value) -> bool:
        own = FieldType.TEXT if self.type in (FieldType.COLOR, FieldType.TIME) else self.type
        return own in (None, type_of(value))

    def quantity(self, value: Value) -> str:
        """A value with its unit."""
        if isinstance(value, bool):
            return self.states[value]
        if isinstance(value, str):
            return value
        return f"{value:.10g}{' ' * (self.unit not in ('', '%'))}{self.unit}"

    def said(self, value: Value) -> str:
        """The value as it reads in a list of a thing's state."""
        named = not isinstance(value, bool) or self.states == ("no", "yes")
        phrase = self.phrase or (f"{self.label} {{}}" if named else "{}")
        return phrase.replace("{}", self.quantity(value))
