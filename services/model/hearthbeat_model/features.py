"""What a hub may be able to do beyond protocol 2. It lists them in its receipt and its inventory.

The platform sends a hub nothing that needs a feature which the hub has not listed.
"""

from typing import Annotated

from pydantic import AfterValidator, Field

from hearthbeat_model.document import Word


class Feature(Word):
    FADES = "fades"
    RELATIVE_VALUES = "relative_values"
    PAIRING = "pairing"
    LANGUAGE = "language"
    """Templates, branches, loops, and every other part of a routine that came with them."""
    VARIABLES = "variables"
    """The hub holds the home's variables and people."""
    READINGS = "readings"
    """The hub dates its own readings, and later sends those that it could not send at once."""
    SHADOW = "shadow"
    """The hub runs a set's `shadows`, and sends nothing for them."""
    REHEARSAL = "rehearsal"
    IF_RUNNING = "if_running"
    """The hub obeys a `routine` step's `ifRunning`."""


def _known(names: tuple[str, ...]) -> tuple[str, ...]:
    """Drops unknown features, since a hub may be newer than its platform."""
    return tuple(feature.value for feature in Feature if feature in names)


Features = Annotated[tuple[str, ...], Field(max_length=200), AfterValidator(_known)]
