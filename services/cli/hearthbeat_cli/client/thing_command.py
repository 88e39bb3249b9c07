"""`hearthbeat set`: sends one command to one thing, and shows the result."""

import re
from collections.abc import Sequence

from hearthbeat_cli.client import words
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.resources import CommandOutcome, Thing
from hearthbeat_cli.client.routine_file import fields
from hearthbeat_cli.client.routine_file.yaml_tree import Node, faults_as_usage
from hearthbeat_cli.client.terminal import Terminal, bold, joined
from hearthbeat_model.run import ActionResult

_EXITS: dict[str, Exit] = {
    ActionResult.FAILED: Exit.TROUBLE,
    ActionResult.UNCONFIRMED: Exit.IN_DOUBT,
}
_SWITCH_WORDS = ("on", "off", "toggle")
_ASSIGNMENT = re.compile(r"([^=]+?)([+-]?)=(.*)", re.DOTALL)


def set_thing(out: Terminal, home: Home, typed: Sequence[str], fade: float | None) -> Exit:
    """`typed` is a name, and then `on`, `off`, `toggle` or any number of `FIELD=VALUE`."""
    name, settings = _split(typed)
    thing = home.things[home.thing_names.find(name)]
    if not settings:
        takes = f"It has: {', '.join(thing.fields)}." if thing.fields else "It cannot be set."
        raise Stop(Exit.BAD_INPUT, "usage", f"Add on, off, toggle or FIELD=VALUE. {takes}")
    with faults_as_usage():
        wanted = fields.wanted(Node(0, tuple(_pair(it, thing) for it in settings)), thing)
    return command(out, home, thing, {"set": wanted, "transitionSeconds": fade})


def command(out: Terminal, home: Home, thing: Thing, body: object) -> Exit:
    path = f"/endpoints/{thing.id}"
    answer = home.api.send(CommandOutcome, "POST", f"{path}/commands", body)
    out.data(answer)
    code, told = _EXITS.get(answer.result, Exit.FINE), answer.explanation or ""
    if code is Exit.FINE:
        told = words.state(home.api.get(Thing, path).state, thing.limits)
    out.line(joined(words.verdict(answer.result), bold(thing.name), told, by="  "))
    return code


def _split(typed: Sequence[str]) -> tuple[str, list[str]]:
    """Split the words into a name and settings.

    Only the last `on`, `off` or `toggle` is a setting, since a name may end in such a word too.
    """
    name, settings, switched = list(typed), [], False
    while len(name) > 1:
        is_switch = name[-1].lower() in _SWITCH_WORDS and not switched
        if not (is_switch or _ASSIGNMENT.fullmatch(name[-1])):
            break
        switched |= is_switch
        settings.append(name.pop())
    return " ".join(name), settings[::-1]


def _pair(setting: str, thing: Thing) -> tuple[Node, Node]:
    if not (parts := _ASSIGNMENT.fullmatch(setting)):
        return Node(0, "value" if thing.variable else "on"), Node(0, setting)
    field, sign, value = parts.groups()
    return Node(0, field), Node(0, ((Node(0, "by"), Node(0, sign + value)),) if sign else value)
