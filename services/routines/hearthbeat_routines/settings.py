"""The routines service's `HEARTHBEAT_*` variables."""

from hearthbeat_chassis.settings import ServiceSettings

NAME = "routines"


class Settings(ServiceSettings):
    ingest_address: str
    """The ingest service's gRPC address, as `HOST:PORT`."""
    liveness_address: str
    """The liveness service's gRPC address."""
