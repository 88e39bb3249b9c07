"""Mistranslations, each planted in one routine of the sample folder. The stories must show all."""

from hearthbeat_model.routine import Routine
from tests.compare.source import mappings

STORIES = 6


def changed(key, change):
    """Plant a change in the first entry that has the key."""

    def meddle(routine):
        written = routine.model_dump(mode="json", by_alias=True, exclude_none=True)
        entry = next(it for it in mappings(written) if it.get(key) not in (None, []))
        entry[key] = change(entry[key])
        return Routine.model_validate(written)

    return meddle


FAULTS = {
    "a condition is lost": ("Stir the pond", changed("only", lambda _: [])),
    "a step is lost": ("Stir the pond", changed("do", lambda steps: steps[:-1])),
    "a wait is 2 s longer": ("Stir the pond", changed("seconds", lambda it: it + 2)),
    "steps change places": ("Air the room", changed("do", lambda steps: steps[::-1])),
    "a trigger is lost": ("Modes by the clock", changed("when", lambda it: it[:-1])),
    "a value is off by one": ("Wake on weekdays", changed("cover.position", lambda it: it + 1)),
    "a duration is shorter": ("Garage left open", changed("forSeconds", lambda it: it - 5)),
    "a text differs": ("Garage left open", changed("text", lambda it: f"{it}!")),
    "a run is not restarted": ("Landing light", changed("whenRunning", lambda _: "ignore")),
    "above takes in its bound": ("Fan while the air", changed("op", lambda _: "ge")),
}


def missed(readings, seed):
    def is_caught(name, meddle):
        automation = next((it for it in readings.exact if it.name.startswith(name)), None)
        return automation and readings.trial(automation, seed, STORIES, meddle).finding

    return [fault for fault, planting in FAULTS.items() if not is_caught(*planting)]
