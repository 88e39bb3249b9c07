"""The words of a notification about one or many devices and endpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from hearthbeat_liveness.core.incidents import News

MAX_NAMED = 50

_ONE_AND_MANY = {
    News.OFFLINE: ("is offline", "are offline"),
    News.RECOVERED: ("is back online", "are back online"),
    News.UNSTABLE: ("keeps dropping out", "keep dropping out"),
}


@dataclass(frozen=True)
class Subject:
    name: str
    room: str = ""
    explanation: str = ""
    reaches: int = 0
    """How many endpoints depend on it, if it is the home's hub."""


def word(news: News, subjects: Sequence[Subject]) -> str:
    one, many = _ONE_AND_MANY[news]
    if len(subjects) == 1:
        [subject] = subjects
        room = f" ({subject.room})" if subject.room else ""
        sentences = [f"{subject.name}{room} {one}."]
    else:
        stop = "." if any(subject.room for subject in subjects) else ":"
        sentences = [f"{len(subjects)} things {many}{stop}", *_by_room(subjects)]
    if news is News.OFFLINE:
        if reaches := sum(subject.reaches for subject in subjects):
            things = "thing" if reaches == 1 else f"{reaches} things"
            sentences.append(f"The {things} behind the hub cannot be reached until it is back.")
        if len(explanations := {subject.explanation for subject in subjects}) == 1:
            sentences.extend(explanations)
    if news is News.UNSTABLE:
        sentences.append("Check power and signal. No more will be said until it has settled.")
    return " ".join(filter(None, sentences))


def _by_room(subjects: Sequence[Subject]) -> list[str]:
    ordered = sorted(subjects, key=lambda s: (not s.reaches, not s.room, s.room, s.name))
    sentences: list[str] = []
    for room, members in groupby(ordered[:MAX_NAMED], key=lambda subject: subject.room):
        label = room or ("Elsewhere" if sentences else "")
        names = ", ".join(member.name for member in members)
        sentences.append(f"{label}: {names}." if label else f"{names}.")
    if len(ordered) > MAX_NAMED:
        sentences.append(f"And {len(ordered) - MAX_NAMED} more.")
    return sentences
