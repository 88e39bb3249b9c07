"""Topics on a home's own broker: their form, and those that belong to the home's things."""

import re

# Whatever routes a hub has, these topics control things, or describe them and their state.
_OF_THINGS = re.compile(
    "(?:zigbee2mqtt|hearthbeat|tasmota/discovery)(?:/.*)?"
    "|homeassistant/(?:status|.+/config)"
    "|.+/_CLIENTS/ZWAVE_GATEWAY.*"
)


def is_topic(topic: str, *, wildcards: bool = False) -> bool:
    """Whether the topic is valid. A broker disconnects a client that sends an invalid one."""
    plain = r"[^/+#\x00-\x1f\x7f-\x9f\ud800-\udfff]*"
    level = rf"(?:{plain}|\+)" if wildcards else plain
    last = f"(?:{level}|#)" if wildcards else level
    if not 0 < len(topic) <= 512 or topic.startswith("$") or topic.count("/") > 32:
        return False
    reserved = any(0xFDD0 <= ord(c) <= 0xFDEF or ord(c) & 0xFFFE == 0xFFFE for c in topic)
    return not reserved and re.fullmatch(f"(?:{level}/)*{last}", topic) is not None


def topic_matches(topic_filter: str, topic: str) -> bool:
    wanted, levels = topic_filter.split("/"), topic.split("/")
    if wanted[-1] == "#":
        wanted = wanted[:-1]
        levels = levels[: len(wanted)]
    pairs = zip(wanted, levels, strict=False)
    return len(wanted) == len(levels) and all(one in ("+", level) for one, level in pairs)


def is_things_topic(topic: str) -> bool:
    """Judges by the usual topic names alone. Only the hub knows its things' other topics."""
    return _OF_THINGS.fullmatch(topic) is not None


def topic_to_publish(topic: str) -> str:
    """Raises `ValueError` for a topic on which no routine may publish."""
    if "+" in topic or "#" in topic:
        raise ValueError("must be one topic, without the wildcards + and #")
    _check_form(topic)
    if is_things_topic(topic):
        raise ValueError("must not be a topic of the home's things. Use a thing step")
    return topic


def topic_to_hear(topic: str) -> str:
    """Raises `ValueError` for a filter to which no routine may listen."""
    _check_form(topic)
    if not topic.strip("+#/"):
        raise ValueError("must name at least one level, or it would take in every message")
    return topic


def _check_form(topic: str) -> None:
    if "{{" in topic or "{%" in topic:
        raise ValueError("must be written out, with no template")
    if topic.startswith("$"):
        raise ValueError("must not begin with $, which marks the broker's own topics")
    if not is_topic(topic.replace("+", "x").replace("#", "x")):
        raise ValueError("must be a topic of at most 33 levels, without control characters")
    if not is_topic(topic, wildcards=True):
        raise ValueError("may have + only as a whole level, and # only as the last level")
