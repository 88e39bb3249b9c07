"""Variables and people: the things that the household makes, and that the hub itself holds."""

VALUE = "variable.value"
HOME = "person.home"
PLACE = "person.place"
# The two places that have no name of their own.
AT_HOME = "home"
AWAY = "away"

MOST_VARIABLES = 250
MOST_PEOPLE = 25
LONGEST_PLACE = 100

# The addresses of variables and people begin with these. No address on a route does.
VARIABLE_PREFIX = "variable:"
PERSON_PREFIX = "person:"


def is_variable(address: str | None) -> bool:
    return address is not None and address.startswith(VARIABLE_PREFIX)


def is_person(address: str | None) -> bool:
    """Whether this is one of the home's people. Home Assistant's trackers and persons are not."""
    return address is not None and address.startswith(PERSON_PREFIX)


def is_own(address: str | None) -> bool:
    return address is not None and address.startswith((VARIABLE_PREFIX, PERSON_PREFIX))
