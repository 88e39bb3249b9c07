"""The fields in which an entry of a routine names things to watch or to act on."""

from collections.abc import Iterator

from pydantic import BaseModel

ONE_THING = {"thing_id": "thingId", "variable_id": "variableId"}
SEVERAL_THINGS = {"thing_ids": "thingIds"}


def things_named(entry: BaseModel) -> Iterator[tuple[str, str]]:
    """Pairs of a path within the entry and the id of the thing that is named there."""
    fields = vars(entry)
    yield from ((key, fields[name]) for name, key in ONE_THING.items() if fields.get(name))
    for name, key in SEVERAL_THINGS.items():
        yield from ((f"{key}[{index}]", id) for index, id in enumerate(fields.get(name) or ()))
