"""The liveness service's `HEARTHBEAT_*` variables."""

from hearthbeat_chassis.settings import ServiceSettings


class Settings(ServiceSettings):
    ingest_address: str
    """The ingest service's gRPC address, as `HOST:PORT`."""
