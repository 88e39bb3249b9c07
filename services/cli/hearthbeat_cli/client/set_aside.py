"""Lists, replays and discards the messages that the platform could not handle."""

from urllib.parse import quote

from hearthbeat_cli.client.api import Api
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.resources import ReplayOutcome, SetAside
from hearthbeat_cli.client.terminal import Terminal

_PATH = "/set-aside"
_NONE = "No message is set aside."
_RESULTS = {
    "replayed": "Replayed, with the time that it first had.",
    "outdated": "Dropped: it meant something only at the time, or a newer message has replaced it.",
    "gone": "There is no such message.",
    "failed": "Failed again, and is kept. Its service's log has the cause.",
}


def show(out: Terminal, api: Api) -> Exit:
    found = list(api.items(SetAside, _PATH))
    out.data({"items": found})
    for each in found:
        out.line(f"{each.id}  {each.received_at:%F %T} UTC  {each.service}  {each.subject}")
    if not found:
        out.line(_NONE)
    return Exit.FINE


def replay(out: Terminal, api: Api, ids: list[str] | None) -> Exit:
    results = {}
    for each in ids or [kept.id for kept in api.items(SetAside, _PATH)]:
        results[each] = result = api.send(ReplayOutcome, "POST", f"{_path(each)}/replay").result
        out.line(f"{each}  {_RESULTS.get(result, result)}")
    if not results:
        out.line(_NONE)
    out.data({"items": [{"id": each, "result": result} for each, result in results.items()]})
    return Exit.TROUBLE if {"failed", "gone"} & set(results.values()) else Exit.FINE


def discard(out: Terminal, api: Api, ids: list[str]) -> Exit:
    for each in ids:
        api.delete(_path(each))
        out.line(f"{each}  Discarded.")
    out.data({"items": [{"id": each} for each in ids]})
    return Exit.FINE


def _path(message_id: str) -> str:
    return f"{_PATH}/{quote(message_id, safe='')}"
