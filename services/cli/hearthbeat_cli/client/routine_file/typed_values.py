"""Parses single values as people type them: numbers, booleans, times, durations and days."""

import re
from collections.abc import Iterable
from decimal import Decimal

from hearthbeat_cli.client.names import advice, fold, quoted
from hearthbeat_cli.client.routine_file.yaml_tree import Node
from hearthbeat_model.routine import Day
from hearthbeat_model.state import Value

_BOOLEANS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_NUMBER = re.compile(r"([-+]?(?:\d{1,20}(\.\d*)?|(\.\d+))(e[-+]?\d+)?) ?(?:%|k|°c?)?", re.ASCII)
_UNIT = r"d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?"
_PART = rf"(\d{{1,9}}(?:\.\d{{1,9}})?) ?({_UNIT}) ?"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_WEEK = list(Day)
_DAY_GROUPS = {"weekday": _WEEK[:5], "weekend": _WEEK[5:]}


def guess(text: str) -> Value:
    """The number or boolean that the text spells, or else the text itself."""
    word = text.strip().lower()
    if number := _NUMBER.fullmatch(word):
        return float(number[1]) if any(number.groups()[1:]) else int(number[1])
    return _BOOLEANS.get(word, text)


def refuse_a_step(
    node: Node, key: str, *, relative: bool = False, may_be_negative: bool = False
) -> None:
    """Refuse a sign that looks like a relative change.

    `+10` reads as ten more, but `-10` could be a temperature, so a change is written `{by: 10}`.
    """
    text = node.text(key)
    if _NUMBER.fullmatch(text.lower()) and text[0] in ("+" if may_be_negative else "+-"):
        way = f"To go up or down by a step, write {{by: {guess(text)}}}. Otherwise give"
        if not relative:
            way = "It cannot go up or down by a step. Give"
        raise node.fault(f"{key} cannot be {quoted(text)}. {way} the value without a sign.")


def boolean(node: Node, key: str) -> bool:
    if (value := _BOOLEANS.get(node.text(key).lower())) is None:
        raise node.fault(f"{key} must be true or false.")
    return value


def word(node: Node, key: str, choices: Iterable[str]) -> str:
    text = node.text(key)
    if fold(text) not in (words := list(choices)):
        raise node.fault(f"{key} cannot be {quoted(text)}. {advice(text, words)}")
    return fold(text)


def clock(node: Node, key: str) -> str:
    """Convert a 12-hour time to the 24-hour clock, which is what the model reads."""
    text = node.text(key)
    twelve = re.fullmatch(r"(0?[1-9]|1[0-2])((?::\d\d){0,2})\s*([ap])\.?m\.?", text.lower())
    if twelve is None:
        return text
    return f"{int(twelve[1]) % 12 + 12 * (twelve[3] == 'p')}{twelve[2] or ':00'}"


def length(node: Node, key: str, unit: int) -> Value:
    """Read a duration, in units of `unit` seconds. A bare number is in those units already."""
    text = " ".join(node.text(key).lower().split())
    if re.fullmatch(r"[-+]?\d{1,9}(\.0*)?", text):
        return int(float(text))
    if text in ("second", "minute", "hour", "day"):
        text = f"1 {text}"
    if re.fullmatch(f"[-+]?(?:{_PART}){{1,4}}", text):
        seconds = sum(Decimal(it) * _SECONDS[name[0]] for it, name in re.findall(_PART, text))
        if seconds % unit == 0:
            return int(seconds) // unit * (-1 if text[0] == "-" else 1)
    whole = "seconds" if unit == 1 else "minutes"
    raise node.fault(f"{key} must be whole {whole}, such as 90, 5 min or 1 h 30 min.")


def length_text(seconds: int) -> str:
    """Write a duration in a form that `length` reads."""
    parts = []
    for name, size in zip(("d", "h", "min", "s"), _SECONDS.values(), strict=True):
        count, seconds = divmod(seconds, size)
        parts += [f"{count} {name}"] * (count > 0)
    return " ".join(parts)


def seconds(node: Node, key: str) -> Value:
    """A length of time that may hold a part of a second."""
    part = re.fullmatch(r"(\d{0,9}\.\d{1,9}) ?(?:s(?:ec(?:ond)?s?)?)?", node.text(key).lower())
    return float(part[1]) if part else length(node, key, 1)


def days(node: Node) -> list[Day]:
    found: list[Day] = []
    for item in node.items():
        text = re.sub(r"\s?(?:[-–]| to )\s?", "-", " ".join(item.text("days").lower().split()))
        for part in re.findall(r"[^\s,]+", text):
            first, _, last = part.partition("-")
            if group := _DAY_GROUPS.get(part.removesuffix("s")):
                found += group
            else:
                start, end = (_WEEK.index(_day(item, it)) for it in (first, last or first))
                found += (_WEEK * 2)[start : start + (end - start) % 7 + 1]
    return list(dict.fromkeys(found))


def _day(node: Node, text: str) -> Day:
    try:
        return Day(text.removesuffix("s"))
    except ValueError:
        choices = [*(day.full_name for day in Day), "weekdays", "weekends"]
        raise node.fault(f"{quoted(text)} is not a day. {advice(text, choices)}") from None
