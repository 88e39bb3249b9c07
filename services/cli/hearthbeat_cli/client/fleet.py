"""Shows staff the fleet: its offline rates by version, model and batch, or the devices found."""

from pydantic import JsonValue, RootModel

from hearthbeat_cli.client.api import Api
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim
from hearthbeat_model.document import Message

GROUPS_SHOWN = 10


class _Group(Message):
    value: str | None
    total: int
    counts: dict[str, int]
    offline_rate: float | None
    too_few: bool
    stands_out: bool


class _Groups(Message):
    items: list[_Group]
    left_out: int


class _Device(Message):
    id: str
    name: str
    status: str
    serial: str | None
    firmware: str | None
    property_id: str | None


class _Fleet(Message):
    selected: _Group
    by_firmware: _Groups
    by_model: _Groups
    by_batch: _Groups
    items: list[_Device]
    next_page_token: str
    homes_left_out: bool


def show(out: Terminal, api: Api, **asked: str | None) -> Exit:
    query = {name: value for name, value in asked.items() if value}
    answer = api.get(RootModel[JsonValue], "/fleet", **query).root
    out.data(answer)
    fleet = _Fleet.model_validate(answer)
    if query.keys() & {"search", "status"}:
        _show_devices(out, fleet)
        return Exit.FINE
    out.line(f"Devices: {fleet.selected.total:,}, {_offline(fleet.selected)}.")
    sections = {"Firmware": fleet.by_firmware, "Models": fleet.by_model, "Batches": fleet.by_batch}
    for title, groups in sections.items():
        rows = [_row(group) for group in groups.items[:GROUPS_SHOWN]]
        if more := len(groups.items) - len(rows) + groups.left_out:
            rows.append([dim(f"and {more:,} more"), "", "", ""])
        out.section(title, rows)
    return Exit.FINE


def _show_devices(out: Terminal, fleet: _Fleet) -> None:
    out.table(
        [
            each.name,
            each.status.replace("_", " "),
            each.serial or "",
            each.firmware or "",
            dim(each.id),
            dim(each.property_id or "unclaimed"),
        ]
        for each in fleet.items
    )
    if fleet.next_page_token or fleet.homes_left_out:
        out.line("More may match. Narrow the search to see them.")
    elif not fleet.items:
        out.line("No device matches.")


def _row(group: _Group) -> list[Cell]:
    remark = bold("stands out") if group.stands_out else ""
    return [group.value or dim("none"), f"{group.total:,}", _offline(group), remark]


def _offline(group: _Group) -> str:
    if group.offline_rate is None:
        return "none heard from"
    if group.too_few:
        offline = group.counts["offline"]
        return f"{offline} of {offline + group.counts['online']} offline"
    return f"{group.offline_rate:.1%} offline"
