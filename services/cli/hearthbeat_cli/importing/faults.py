"""Why a part of an automation cannot be translated. Each text is a note for the household."""


class Untranslatable(Exception):
    """A part of an automation cannot be translated."""


class Unsupported(Untranslatable):
    """Routines have no equivalent for this part."""


class NeedsRegistry(Untranslatable):
    """This part could be translated if the folder had Home Assistant's registry."""

    def __init__(self, what: str, id: str) -> None:
        super().__init__(f"Only Home Assistant's registry knows which {what} {id} is.")
