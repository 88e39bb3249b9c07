"""Prints a new set of secrets, as an env file for Compose and for `kubectl create secret`."""

import secrets

from hearthbeat_ingest.broker.config import issuer_of, new_signing_seed

RANDOM = (
    "SERVICE_TOKEN",
    "SECRET_KEY",
    "STAFF_PASSWORD",
    "NATS_SERVICE_PASSWORD",
    "NATS_SYSTEM_PASSWORD",
    "POSTGRES_PASSWORD",
)


def new_secrets() -> dict[str, str]:
    seed = new_signing_seed()
    # nats-server parses a variable's value, and takes a leading digit for the start of a number.
    passwords = {name: f"h{secrets.token_hex(20)}" for name in RANDOM}
    return passwords | {"NATS_SIGNING_SEED": seed, "NATS_ISSUER": issuer_of(seed)}


if __name__ == "__main__":
    for name, value in new_secrets().items():
        print(f"{name}={value}")
