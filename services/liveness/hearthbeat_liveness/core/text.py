"""Makes text from a route fit to store and show. It is not refused, as nobody could correct it."""

from hearthbeat_model.document import MAX_NAME_LENGTH


def one_line(text: str, limit: int = MAX_NAME_LENGTH) -> str:
    return "".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in text[:limit]).strip()
