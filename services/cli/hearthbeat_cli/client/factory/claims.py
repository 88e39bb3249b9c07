"""`device claim`, `device release` and `device retire`."""

from urllib.parse import quote

from hearthbeat_cli.client import words
from hearthbeat_cli.client.api import Api
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.resources import Device
from hearthbeat_cli.client.terminal import Terminal, bold


def claim(out: Terminal, home: Home, typed: str, name: str | None) -> Exit:
    body = {"claimCode": typed.rpartition("#/claim/")[2], "name": name}
    device = home.api.send(Device, "POST", f"{home.path}/claims", body)
    out.data(device)
    out.line("Added ", bold(device.name), " to ", home.details.name, ".")
    out.line(words.verdict(device.status), "  ", device.explanation)
    return Exit.FINE


def release(out: Terminal, home: Home, name: str, *, yes: bool) -> Exit:
    device = home.devices[home.device_names.find(name)]
    if out.declined(f"Its history and its things go. Release {device.name}?", yes=yes):
        return Exit.DID_NOT_RUN
    home.api.post(f"/devices/{device.id}/release")
    out.data({"id": device.id})
    out.line(bold(device.name), " is released.")
    out.line("Its next owner switches it off and on, and claims it with the code on its label.")
    return Exit.FINE


def retire(out: Terminal, api: Api, device_id: str, *, yes: bool) -> Exit:
    path = f"/devices/{quote(device_id.strip().lower(), safe='')}"
    device = api.get(Device, path)
    if out.declined(f"It will never connect again. Retire {device.name}?", yes=yes):
        return Exit.DID_NOT_RUN
    api.post(f"{path}/retire")
    out.data({"id": device.id})
    out.line(bold(device.name), " is retired.")
    return Exit.FINE
