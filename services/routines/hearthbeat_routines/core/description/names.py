"""What a sentence calls a home's things and rooms, their fields, and the values of those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hearthbeat_model.field_row import FieldRow
from hearthbeat_model.fields import row_of
from hearthbeat_model.own_things import PLACE, VALUE
from hearthbeat_model.state import Value
from hearthbeat_model.templates import Template
from hearthbeat_routines.core.description.prose import listed, plain, quoted
from hearthbeat_routines.core.layout import Layout


def amount(row: FieldRow, value: Value | Template) -> str:
    if isinstance(value, Template):
        return plain(value)
    is_free_text = isinstance(value, str) and row.name in (VALUE, PLACE)
    return quoted(str(value)) if is_free_text else row.quantity(value)


@dataclass(frozen=True)
class Names:
    layout: Layout
    routines: Mapping[str, str] = field(default_factory=dict)

    def thing(self, id: str) -> str:
        return self.layout.things[id].name if id in self.layout.things else self._gone(id, "thing")

    def things(self, ids: Sequence[str], conjunction: str = "and") -> str:
        return listed(map(self.thing, ids), conjunction)

    def room(self, id: str | None) -> str:
        return "the whole home" if id is None else self.layout.rooms.get(id, self._gone(id, "room"))

    def rooms(self, ids: Sequence[str]) -> str:
        return listed(map(self.room, ids))

    def row(self, thing_id: str | None, name: str) -> FieldRow:
        thing = self.layout.things.get(thing_id or "")
        return row_of(name, thing.limits.get(name) if thing else None)

    def reading(self, ids: Sequence[str], name: str) -> str:
        """The phrase for a field of any one of the things. A variable goes by its name alone."""
        owners = self.things(ids, "or")
        return owners if name == VALUE else f"the {self.row(ids[0], name).label} of {owners}"

    def _gone(self, id: str, what: str) -> str:
        return f"the missing {name}" if (name := self.layout.name_of(id)) else f"a missing {what}"
