"""The platform's four services."""

from enum import StrEnum


class Service(StrEnum):
    """In the order that they start: each calls only those before it."""

    INGEST = "ingest"
    LIVENESS = "liveness"
    ROUTINES = "routines"
    GATEWAY = "gateway"
