"""Checking each template against what can be read at the place where it stands."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from hearthbeat_model import routine as written
from hearthbeat_model.fields import row_of
from hearthbeat_model.routine_tree import PlacedEntry
from hearthbeat_model.state import FieldType
from hearthbeat_model.template_checks import TemplateScope, check
from hearthbeat_routines.core.entry_paths import leads_to
from hearthbeat_routines.core.entry_tree import own_templates
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.readings import readings_in, readings_of
from hearthbeat_routines.core.refusals import RefusalReason, Refused


def check_templates(edited: Definition, previous: Definition | None, layout: Layout) -> None:
    if not edited.has_templates:
        return
    everywhere = _of_things(edited.routine.names, _read_before(previous), layout)
    for index, found in enumerate(edited.entries):
        if templates := list(own_templates(found.entry, found.path)):
            known = _at(found, edited.entries[:index], everywhere)
            for path, source in templates:
                here = replace(known, values=[*known.values, *_named_beside(path, found)])
                _check(path, source, here, test=path == f"{found.path}.template")


def _check(path: str, source: str, known: TemplateScope, *, test: bool) -> None:
    try:
        check(source, known, test=test)
    except ValueError as error:
        why = str(error) if str(error).endswith((".", "?")) else f"{error}."
        raise Refused(RefusalReason.INVALID_FIELD, path, f"The template at {path} {why}") from None


def _named_beside(path: str, found: PlacedEntry) -> list[str]:
    """A value of a `let` step may use those before it in the same step."""
    if not isinstance(found.entry, written.LetStep):
        return []
    own = re.split(r"[.\[]", path.removeprefix(f"{found.path}.values."))[0]
    return list(takewhile(own.__ne__, found.entry.values))


def _read_before(previous: Definition | None) -> set[tuple[str, str]]:
    """The pairs of a thing's id and a reading that the previous version's templates used."""
    if previous is None:
        return set()
    names = previous.routine.names
    read = (each for found in previous.entries for each in readings_in(found.entry, names))
    return {(names[name], reading) for name, reading in read}


def _of_things(
    names: Mapping[str, str], inherited: Collection[tuple[str, str]], layout: Layout
) -> TemplateScope:
    things: dict[str, Collection[str] | None] = dict.fromkeys(names)
    booleans = []
    for name, id in names.items():
        if thing := layout.things.get(id):
            readings = readings_of(thing)
            things[name] = [*readings, *(reading for old, reading in inherited if old == id)]
            booleans += [
                f"{name}.{reading}"
                for reading, field in readings.items()
                if row_of(field, thing.limits.get(field)).tested_type is FieldType.BOOLEAN
            ]
    return TemplateScope(things, booleans=booleans)


def _at(
    found: PlacedEntry, earlier: Sequence[PlacedEntry], everywhere: TemplateScope
) -> TemplateScope:
    givers = (it for it in earlier if isinstance(it.entry, written.LetStep | written.WaitForStep))
    done = [it.entry for it in givers if leads_to(it, found)]
    return replace(
        everywhere,
        values=[name for step in done if isinstance(step, written.LetStep) for name in step.values],
        in_loop=any(isinstance(parent, written.RepeatStep) for parent in found.parents),
        after_wait=any(isinstance(step, written.WaitForStep) for step in done),
        has_trigger=not found.path.startswith("when"),
    )
