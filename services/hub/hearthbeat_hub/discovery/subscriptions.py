"""The topics that the route listens to, taken up a page at a time.

A subscription brings all its retained messages at once, and Mosquitto drops what it cannot queue.
So the next page waits for a round trip, which also shows that the last page has all come.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence

TOPICS_A_PAGE = 200


def is_filter(topic: str) -> bool:
    return "+" in topic or "#" in topic


def pattern(topic: str) -> str:
    """A regular expression for the topics, and the narrower filters, that a filter covers."""
    levels = ("[^/#]*" if level == "+" else re.escape(level) for level in topic.split("/"))
    return "/".join(levels).replace(r"/\#", "(?:/.*)?")


class Subscriptions:
    def __init__(self, own: Sequence[str], searches: Sequence[Sequence[str]]) -> None:
        """The `own` topics are subscribed to at once.

        Each of `searches` may bring thousands of messages, so it is a page by itself.
        """
        self._own = self.topics = tuple(own)
        self._searches = searches
        self._fixed = {*own, *(topic for search in searches for topic in search)}
        self._searches_left: deque[Sequence[str]] = deque()
        self._waiting: list[str] = []
        self._room = 0

    def restart(self) -> None:
        self.topics, self._searches_left = self._own, deque(self._searches)
        self._waiting, self._room = [], 0

    def want(self, topics: Iterable[str], *, overlapping: Iterable[str] = ()) -> bool:
        """Listen to these beside the fixed ones. True if a round trip must follow.

        A topic that a filter covers is left out: a broker may send a message once for each
        subscription that it matches, which would make one press two.
        """
        wanted = dict.fromkeys(topic for topic in topics if topic not in self._fixed)
        filters = [topic for topic in (*self._fixed, *wanted) if is_filter(topic)]
        covers = [(wide, re.compile(pattern(wide))) for wide in filters]
        any_cover = re.compile("|".join(each.pattern for _, each in covers))
        for topic in [topic for topic in wanted if any_cover.fullmatch(topic)]:
            if any(wide != topic and each.fullmatch(topic) for wide, each in covers):
                del wanted[topic]
        wanted |= dict.fromkeys(overlapping)
        kept = tuple(topic for topic in self.topics if topic in wanted or topic in self._fixed)
        if len(kept) < len(self.topics):
            self.topics = kept
        present = set(kept)
        self._waiting = [topic for topic in wanted if topic not in present]
        return self._take_waiting()

    def turn_page(self) -> bool:
        """A round trip has come back. True if another must follow."""
        self._room = TOPICS_A_PAGE
        if self._take_waiting():
            return True
        if not self._searches_left:
            return False
        self.topics += tuple(self._searches_left.popleft())
        return True

    def _take_waiting(self) -> bool:
        page, self._waiting = self._waiting[: self._room], self._waiting[self._room :]
        if page:
            self._room -= len(page)
            self.topics += tuple(page)
        return bool(page)
