"""The platform's four services."""

from enum import StrEnum


class Service(StrEnum):
    """The services in the order that they start: each calls only those before it."""

    INGEST = "ingest"
    LIVENESS = "liveness"
    ROUTINES = "routines"
    GATEWAY = "gateway"


# What HEARTHBEAT_LOG_LEVEL applies to.
LOGGED_PACKAGES = tuple(
    f"hearthbeat_{name}" for name in (*Service, "chassis", "cli", "records", "streams")
)
