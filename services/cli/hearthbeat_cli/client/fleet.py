"""Shows staff the fleet: its offline rates by version, model and batch, or the devices found."""

from hearthbeat_cli.client.api import Api
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.resources import Fleet, FleetGroup
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim

GROUPS_SHOWN = 10


def show(out: Terminal, api: Api, **asked: str | None) -> Exit:
    query = {name: value for name, value in asked.items() if value}
    fleet = api.get(Fleet, "/fleet", **query)
    out.data(fleet)
    if query.keys() & {"search", "status"}:
        _show_devices(out, fleet)
        return Exit.FINE
    assert fleet.selected and fleet.by_firmware and fleet.by_model and fleet.by_batch
    out.line(f"Devices: {fleet.selected.total:,}, {_offline(fleet.selected)}.")
    sections = {"Firmware": fleet.by_firmware, "Models": fleet.by_model, "Batches": fleet.by_batch}
    for title, groups in sections.items():
        rows = [_row(group) for group in groups.items[:GROUPS_SHOWN]]
        if more := len(groups.items) - len(rows) + groups.left_out:
            rows.append([dim(f"and {more:,} more"), "", "", ""])
        out.section(title, rows)
    return Exit.FINE


def _show_devices(out: Terminal, fleet: Fleet) -> None:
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


def _row(group: FleetGroup) -> list[Cell]:
    remark = bold("stands out") if group.stands_out else ""
    return [group.value or dim("none"), f"{group.total:,}", _offline(group), remark]


def _offline(group: FleetGroup) -> str:
    if group.offline_rate is None:
        return "none heard from"
    if group.too_few:
        offline = group.counts["offline"]
        return f"{offline} of {offline + group.counts['online']} offline"
    return f"{group.offline_rate:.1%} offline"
