import pytest
from pydantic import ValidationError

from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import FieldType, Limit, Value
from hearthbeat_model.wanted_state import By, Order, definite, misfit

FLAG = Limit(type=FieldType.BOOLEAN)
COUNT = Limit(type=FieldType.NUMBER, min=0, max=10)
TEXT = Limit(type=FieldType.TEXT)
MODE = Limit(type=FieldType.TEXT, choices=("Home", "Away", "Toggle"))
TIME = Limit(type=FieldType.TIME)


def wanted(typed: object) -> Value | By:
    return Order.model_validate({"set": {" Variable.Value": typed}}).set[VALUE]


@pytest.mark.parametrize(
    ("limit", "present", "typed", "held"),
    [
        (FLAG, False, "toggle", True),
        (FLAG, True, " TOGGLE ", False),
        (COUNT, 9, {"by": 3}, 10),
        (COUNT, 0.1, {"by": 0.2}, 0.3),
        (COUNT, 4, 0, 0),
        (TEXT, "x", "Toggle", "Toggle"),
        (TEXT, "x", "", ""),
        (TEXT, "x", "é" * 255, "é" * 255),
        (TEXT, "x", "👩\u200d👧\u00a0in", "👩\u200d👧\u00a0in"),
        (MODE, "Home", " away", "Away"),
        (MODE, "Home", "toggle", "Toggle"),
        (TIME, "06:00", "7:05", "07:05"),
        (TIME, "06:00", "0:00:00", "00:00"),
        (TIME, "06:00", "23:59:30", "23:59:30"),
    ],
)
def test_a_variable_takes_a_value_by_its_own_type(
    limit: Limit, present: Value, typed: object, held: Value
) -> None:
    assert misfit(VALUE, wanted(typed), limit) is None
    assert definite({VALUE: wanted(typed)}, {VALUE: present}, {VALUE: limit}) == {VALUE: held}


@pytest.mark.parametrize(
    ("limit", "typed", "takes"),
    [
        (FLAG, 1, 'true, false or "toggle"'),
        (FLAG, {"by": 1}, "a definite value, since it is not a number"),
        (COUNT, "toggle", "a number"),
        (COUNT, True, "a number"),
        (COUNT, 11, "from 0 to 10"),
        (TEXT, 5, "one line of at most 255 characters"),
        (MODE, "Night", "one of Home, Away, Toggle"),
        (TIME, "24:00", "a time of day as HH:MM or HH:MM:SS"),
        (TIME, "", "a time of day as HH:MM or HH:MM:SS"),
    ],
)
def test_a_variable_says_what_it_takes(limit: Limit, typed: object, takes: str) -> None:
    assert misfit(VALUE, wanted(typed), limit) == takes


@pytest.mark.parametrize("typed", ["x" * 256, "two\nlines", 2**60, None, [1]])
def test_no_variable_takes_these(typed: object) -> None:
    with pytest.raises(ValidationError, match="one line of at most 255"):
        wanted(typed)


def test_a_person_cannot_be_set() -> None:
    with pytest.raises(ValidationError, match="cannot be set"):
        Order.model_validate({"set": {"person.home": True}})
