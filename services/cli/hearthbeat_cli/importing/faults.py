"""Why a part of an automation cannot be translated. Each text is a note for the household."""


class Untranslatable(Exception):
    pass


class Unsupported(Untranslatable):
    pass


class NeedsRegistry(Untranslatable):
    def __init__(self, what: str, id: str) -> None:
        super().__init__(f"Only Home Assistant's registry knows which {what} {id} is.")
