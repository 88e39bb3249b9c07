"""The Jinja templates that devices announce, run so that none can stall or swell the hub.

A few characters of Jinja can ask for seconds of work that the engine's fuel does not count. So
only plain templates, which most are, run in the hub's process. The rest run in `template_worker`.
"""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from hearthbeat_hub.discovery import jinja
from hearthbeat_hub.discovery.jinja import TemplateFault
from hearthbeat_hub.template_worker import Dialect, worker

LONGEST_TEMPLATE = 4096
CPU_FOR_A_MESSAGE = timedelta(milliseconds=100).total_seconds()
# A failed template is tried again after this long, since it may have failed on one message only.
RETRY_TEMPLATE = timedelta(minutes=1).total_seconds()
_TOO_COSTLY = "a template takes too much time or memory"

# Each filter of a plain template can at most double a value, so these bound its work.
LONGEST_PLAIN_VALUE = 8192
MOST_PLAIN_FILTERS = 4
MOST_PLAIN_USES = 8
_PLAIN_NAMES = (
    "abs|bool|default|float|get|iif|int|is_defined|is_number|lower|max|min|multiply|round|split"
    "|string|strip|trim|truncate|upper"
)
_PLAIN_PARTS = re.compile(
    rf"""(?:\|\s*(?:float|int)(?:\(\d*\))?|/\s*[\d.]+)\s*\*(?=\s*\d)  # A product of numbers
    | \{{%-?\s*(?:if|elif|else|endif)\b[\s(]*
    | (?:\|\s*|\b)(?:{_PLAIN_NAMES}|if|else|and|or|not|in)\b[\s(]*
    | (?:\{{\{{|[-+/,=<>])[\s(]*  # Brackets that call nothing""",
    re.VERBOSE,
)
_NOT_PLAIN = re.compile(r"[*~|(]|\{%")


@dataclass(slots=True)
class Allowance:
    """The worker's CPU time that is left for one message, which all its templates share."""

    seconds: float = CPU_FOR_A_MESSAGE


@lru_cache(maxsize=512)
def checked(source: str) -> str:
    """The template, shared with others like it. Raises `TemplateFault` if it cannot be read."""
    if len(source) > LONGEST_TEMPLATE:
        raise TemplateFault(f"a template is longer than {LONGEST_TEMPLATE} characters")
    jinja.check_syntax(source)
    return sys.intern(source)


def render(source: str, variables: Mapping[str, object], allowance: Allowance) -> str | None:
    """The result, or None if the template does not fit these values."""
    if is_plain(source) and len(str(variables.get("value"))) <= LONGEST_PLAIN_VALUE:
        return jinja.run(source, variables)
    if allowance.seconds <= 0:
        raise TemplateFault("other templates took all the time that one message gets")
    answer = worker.ask(Dialect.DISCOVERY, source, variables, allowance.seconds)
    if answer is None:
        allowance.seconds = 0
        raise TemplateFault(_TOO_COSTLY)
    allowance.seconds -= answer.seconds
    if answer.fault:
        raise TemplateFault(answer.fault)
    return None if answer.result is None else str(answer.result)


@lru_cache(maxsize=2048)
def is_plain(source: str) -> bool:
    """Whether the template has no loop, assignment or repetition, and so is cheap to run.

    Quoted text is judged as if it were code.
    """
    few = source.count("|") <= MOST_PLAIN_FILTERS and source.count("value") <= MOST_PLAIN_USES
    return few and not _NOT_PLAIN.search(_PLAIN_PARTS.sub(" ", source))
