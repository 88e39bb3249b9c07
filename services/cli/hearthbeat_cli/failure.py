"""The error that a command shows as one line, without a traceback."""


class Failure(Exception):
    """An error whose text says what went wrong and what to do."""
