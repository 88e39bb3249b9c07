"""All that can be said about one field. The rows themselves are in `fields.py`."""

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
    name: str
    type: FieldType | None
    """None for a variable, or a field with no row of its own, until its thing says."""
    label: str
    """As it reads in the middle of a sentence."""
    unit: str = ""

    settable: bool = False
    standard: bool = False
    """A connector's thing that lists no `fields` takes this one, if it has the capability."""
    range: tuple[float, float] | None = None
    """What may be asked of any thing. Each may take less."""
    whole: bool = False
    clamped: bool = False
    """A thing goes as far as it can, and so takes a value outside its own range."""
    toggles: bool = False
    fades: bool = False
    level_of: str | None = None
    """The field that switches it on. While that is false, this one counts as 0."""
    pattern: tuple[str, str] | None = None
    """The form of its text, which is then in lower case, and that form in words."""
    free_text: bool = False
    """Its text may be empty, and as long as `LONGEST_TEXT`."""

    tolerance: float = 0
    """How far a thing's own scale may round a value that it was given."""
    gradual: bool = False
    """It takes time to reach a value, so another value means "not yet"."""
    possible: tuple[float, float] | None = None
    """A reading outside this is an error code."""
    alarm: str | None = None
    """What it has found while it is true."""
    varies: bool = False
    """Some things report another type under this name, such as a concentration of gas."""

    usual: tuple[float, float, float] | None = None
    """The ends and the step of a control, for a thing that gives no range."""
    choices: tuple[str, ...] = ()
    """The same, for a thing that gives no choices."""
    prominence: Prominence = Prominence.VALUE
    phrase: str = ""
    """How a value reads in a list of a thing's state, such as "{} open". Else after its label."""
    states: tuple[str, str] = ("no", "yes")
    """This and the next two are the words for false and for true."""
    claims: tuple[str, str] | None = None
    verbs: tuple[str, str] | None = None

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
        """As it reads in a list of a thing's state."""
        named = not isinstance(value, bool) or self.states == ("no", "yes")
        phrase = self.phrase or (f"{self.label} {{}}" if named else "{}")
        return phrase.replace("{}", self.quantity(value))
