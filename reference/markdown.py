"""A page of GitHub's Markdown, which also notes the entries that lack a description."""

import re
from collections.abc import Iterable, Sequence

_NOTICE = "<!-- `make reference` writes this page from the code. Do not edit it. -->"


class Page:
    def __init__(self, file: str, title: str, summary: str) -> None:
        self.file, self.title, self.summary = file, title, summary
        self.undescribed: list[str] = []
        self._blocks = [_NOTICE, f"# {title}", summary]
        self._section = title

    @property
    def text(self) -> str:
        return "\n\n".join(self._blocks) + "\n"

    def add(self, paragraph: str) -> None:
        if paragraph:
            self._blocks.append(paragraph)

    def heading(self, title: str, level: int = 2) -> None:
        self._section = title
        self.add(f"{'#' * level} {title}")

    def described(self, entry: str, description: str | None) -> str:
        """The description as one line of Markdown."""
        if not description:
            self.undescribed.append(f"{self.file}: {self._section}: {entry}")
        return prose(description or "")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A column with nothing in it is left out, and so is a table with no rows."""
        if not (body := list(rows)):
            return
        used = [index for index in range(len(header)) if any(row[index] for row in body)]
        lines = [
            "| " + " | ".join(row[index].replace("|", r"\|") for index in used) + " |"
            for row in (header, ["---"] * len(header), *body)
        ]
        self.add("\n".join(lines))


def prose(text: str) -> str:
    """The text on one line, with tags and emphasis marks escaped outside code."""
    parts = re.split("(`[^`]*`)", " ".join(text.split()))
    parts[::2] = [re.sub(r"[<*]", r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def code(*words: object) -> str:
    return ", ".join(f"`{word}`" for word in words)


def anchor(heading: str) -> str:
    return "#" + re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
