"""The routines service's `HEARTHBEAT_*` variables."""

from hearthbeat_chassis.settings import ServiceSettings

NAME = "routines"


class Settings(ServiceSettings):
    ingest_address: str
    liveness_address: str
