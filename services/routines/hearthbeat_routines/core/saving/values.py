"""Whether a routine's things can report, hold and take what it asks of them."""

from collections.abc import Iterator
from typing import NamedTuple

from hearthbeat_model import routine as written
from hearthbeat_model.fields import is_reportable
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import Capability, FieldType
from hearthbeat_routines.core.entry_paths import place
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.ranges import FieldTest, is_no_number, misfits, tested_by
from hearthbeat_routines.core.refusals import RefusalReason, Refused
from hearthbeat_routines.core.thing_references import things_named


class _Fault(NamedTuple):
    path: str
    text: str
    """The rest of a sentence that begins with the entry's place, such as "Step 1"."""
    subject: tuple[object, ...]
    """With `text`, this identifies a fault that the previous version had, even if it has moved."""


def check_values(edited: Definition, previous: Definition | None, layout: Layout) -> None:
    inherited = {fault[1:] for fault in _faults(previous, layout)} if previous else ()
    for fault in _faults(edited, layout):
        if fault[1:] not in inherited:
            raise Refused(
                RefusalReason.INVALID_FIELD, fault.path, f"{place(fault.path)} {fault.text}"
            )
    before = misfits(previous, layout) if previous else ()
    unfit = {(old.thing.id, old.field, old.value) for old in before}
    for it in misfits(edited, layout):
        if it.by_all and (it.thing.id, it.field, it.value) not in unfit:
            where = place(it.path)
            detail = f"In {where[0].lower()}{where[1:]}, {it.field} of “{it.thing.name}”"
            raise Refused(RefusalReason.INVALID_FIELD, it.path, f"{detail} must be {it.takes}.")


def _faults(definition: Definition, layout: Layout) -> Iterator[_Fault]:
    for path, _, entry, _ in definition.entries:
        if isinstance(entry, FieldTest):
            yield from _of_a_test(path, entry, layout)
        elif isinstance(entry, written.TimeTrigger):
            yield from _of_a_time(path, entry, layout)
        elif isinstance(entry, written.RememberStep):
            yield from _of_remembering(path, entry, layout)
        elif isinstance(entry, written.RoomStep) and VALUE in entry.set:
            text = "sets a room, which has no variables. Set each in a thing step."
            yield _Fault(f"{path}.set.{VALUE}", text, ())


def _of_a_test(path: str, test: FieldTest, layout: Layout) -> Iterator[_Fault]:
    for thing in tested_by(test, layout):
        if not is_reportable(test.field):
            text = f"tests {test.field}, which no thing reports."
            advice = "Choose a field such as light.on or sensor.leak."
            yield _Fault(f"{path}.field", f"{text} {advice}", (thing.id,))
        elif is_no_number(thing, test.field):
            text = f"compares {test.field} of “{thing.name}”, which is not a number."
            if isinstance(test, written.ChangeTrigger):
                if test.by is not None:
                    yield _Fault(f"{path}.by", f"{text} Leave out by.", (thing.id,))
            elif test.op.ordered:
                yield _Fault(f"{path}.op", f"{text} Test it with eq or ne.", (thing.id,))


def _of_a_time(path: str, trigger: written.TimeTrigger, layout: Layout) -> Iterator[_Fault]:
    if thing := layout.things.get(trigger.variable_id or ""):
        limit = thing.limits.get(VALUE)
        if limit is None or limit.type is not FieldType.TIME:
            text = f"takes its time from “{thing.name}”, which is not a variable of type time."
            yield _Fault(f"{path}.variableId", f"{text} Choose one that is.", (thing.id,))


def _of_remembering(path: str, step: written.RememberStep, layout: Layout) -> Iterator[_Fault]:
    for key, id in things_named(step):
        if (thing := layout.things.get(id)) is None:
            continue
        if thing.has(Capability.LOCK):
            why = "a lock, which restoring could open. Lock it in a thing step."
        elif not thing.restorable:
            why = "which has nothing to restore. Readings and settings are not remembered."
        else:
            continue
        yield _Fault(f"{path}.{key}", f"remembers “{thing.name}”, {why}", (id,))
