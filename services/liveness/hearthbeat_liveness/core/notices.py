"""The words of a notification about one or many devices and things."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from hearthbeat_liveness.core.attention import Finding
from hearthbeat_liveness.core.incidents import NoticeKind

MAX_NAMED = 50
THE_HUB = "The hub"

_ROUTE = "route/"
_ONE_AND_MANY = {
    NoticeKind.OFFLINE: ("is offline", "are offline"),
    NoticeKind.RECOVERED: ("is back online", "are back online"),
    NoticeKind.UNSTABLE: ("keeps dropping out", "keep dropping out"),
}
_OF_A_ROUTE = {
    NoticeKind.OFFLINE: "cannot reach its things.",
    NoticeKind.RECOVERED: "can reach its things again.",
    NoticeKind.UNSTABLE: "keeps losing its things. No more will be said until it has settled.",
}


@dataclass(frozen=True)
class NoticeSubject:
    name: str
    room: str = ""
    explanation: str = ""
    reaches: int = 0
    """If the subject is the home's hub, how many things depend on it."""
    is_device: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.room})" if self.room else self.name


def route_subject(route: str) -> str:
    """The id of the watch on a route."""
    return _ROUTE + route


def is_route(subject_id: str) -> bool:
    return subject_id.startswith(_ROUTE)


def word_route(kind: NoticeKind, name: str, explanation: str) -> str:
    return f"{name} {_OF_A_ROUTE[kind]} {explanation if kind is NoticeKind.OFFLINE else ''}".strip()


def word_findings(found: Sequence[tuple[NoticeSubject, Finding]]) -> str:
    sentences = [f"{subject} {finding.words}" for subject, finding in found[:MAX_NAMED]]
    return " ".join([*sentences, *_the_rest(len(found))])


def word(kind: NoticeKind, subjects: Sequence[NoticeSubject]) -> str:
    one, many = _ONE_AND_MANY[kind]
    if len(subjects) == 1:
        sentences = [f"{subjects[0]} {one}."]
    else:
        stop = "." if any(subject.room for subject in subjects) else ":"
        sentences = [f"{_counted(subjects)} {many}{stop}", *_by_room(subjects)]
    if kind is NoticeKind.OFFLINE:
        if reaches := sum(subject.reaches for subject in subjects):
            things = "thing" if reaches == 1 else f"{reaches} things"
            sentences.append(f"The {things} behind the hub cannot be reached until it is back.")
        if len(explanations := {subject.explanation for subject in subjects}) == 1:
            sentences.extend(explanations)
    if kind is NoticeKind.UNSTABLE:
        sentences.append("Check power and signal. No more will be said until it has settled.")
    return " ".join(filter(None, sentences))


def _counted(subjects: Sequence[NoticeSubject]) -> str:
    devices = sum(subject.is_device for subject in subjects)
    counts = {"device": devices, "thing": len(subjects) - devices}
    return " and ".join(f"{n} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n)


def _by_room(subjects: Sequence[NoticeSubject]) -> list[str]:
    ordered = sorted(subjects, key=lambda s: (not s.reaches, not s.room, s.room, s.name))
    sentences: list[str] = []
    for room, members in groupby(ordered[:MAX_NAMED], key=lambda subject: subject.room):
        label = room or ("Elsewhere" if sentences else "")
        names = ", ".join(member.name for member in members)
        sentences.append(f"{label}: {names}." if label else f"{names}.")
    return sentences + _the_rest(len(ordered))


def _the_rest(count: int) -> list[str]:
    return [f"And {count - MAX_NAMED} more."] if count > MAX_NAMED else []
