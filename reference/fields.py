"""The page of the fields that things report and take."""

from collections.abc import Iterator

from hearthbeat_model import fields
from hearthbeat_model.field_row import FieldRow
from reference.markdown import Page, code, prose


def page() -> Page:
    page = Page("fields.md", "Things' fields", "What a thing can report, and what can be set.")
    page.add(
        "Any other reading is `sensor.anyName`, and a device's own setting is `setting.any_name`. "
        "A thing's `limits` give their type, and may narrow any range below."
    )
    page.heading("Fields that can be set")
    page.add("A report confirms a write if it is within the tolerance.")
    page.table(
        ["Field", "Is", "Takes", "Tolerance", "Notes"],
        (
            [
                code(name),
                page.described(name, row.label),
                prose(row.expected),
                row.quantity(row.tolerance) if row.tolerance else "",
                " ".join(_notes(row)),
            ]
            for name, row in fields.SETTABLE.items()
        ),
    )
    page.heading("Fields that are only reported")
    page.table(
        ["Field", "Is", "Type", "Unit", "Notes"],
        (
            [
                code(name),
                page.described(name, row.label),
                row.type or "",
                row.unit,
                " ".join(_notes(row)),
            ]
            for name, row in fields.FIELDS.items()
            if not row.settable
        ),
    )
    return page


def _notes(row: FieldRow) -> Iterator[str]:
    if row.alarm:
        yield "It is an alarm while true."
    if row.level_of:
        yield f"It counts as 0 while {code(row.level_of)} is false."
    if row.fades:
        yield "It can fade."
    if row.clamped:
        yield "A thing goes as far as it can."
    if row.choices:
        yield f"Usually {code(*row.choices)}."
    if row.possible and not row.settable:
        yield "A report outside {:,.10g} to {:,.10g} is ignored.".format(*row.possible)
    for former in (old for old, new in fields.FORMER_NAMES.items() if new == row.name):
        yield f"{code(former)} is stored under this name."
