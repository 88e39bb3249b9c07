"""The error that a command shows as one line, without a traceback."""


class Failure(Exception):
    """Its text says what went wrong and what to do."""
