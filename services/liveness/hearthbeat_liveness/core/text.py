"""A route's text, which nobody is there to correct, made fit to store and show."""

from hearthbeat_model.document import MAX_NAME_LENGTH


def one_line(text: str, limit: int = MAX_NAME_LENGTH) -> str:
    return "".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in text[:limit]).strip()
