"""The one source of nats-server's configuration, for `hearthbeat up` and for the Helm chart."""

import secrets

import nkeys

ACCOUNT = "HEARTHBEAT"
SYSTEM_ACCOUNT = "SYS"
SERVICE_USER = "hearthbeat"
SYSTEM_USER = "system"
MAX_PAYLOAD_BYTES = 256 * 1024
# Long enough for the last of ten thousand devices that connect at once.
AUTH_TIMEOUT_SECONDS = 15
SESSION_SUBJECTS = (f"$SYS.ACCOUNT.{ACCOUNT}.CONNECT", f"$SYS.ACCOUNT.{ACCOUNT}.DISCONNECT")


def new_signing_seed() -> str:
    """Make the secret with which ingest signs its answers to the broker."""
    seed: bytes = nkeys.encode_seed(secrets.token_bytes(32), nkeys.PREFIX_BYTE_ACCOUNT)
    return seed.decode()


def issuer_of(signing_seed: str) -> str:
    """Give the public key with which the broker verifies ingest's answers."""
    public_key: bytes = nkeys.from_seed(signing_seed.encode()).public_key
    return public_key.decode()


def broker_config(
    *,
    service_password: str,
    system_password: str,
    issuer: str,
    listen: str,
    mqtt_listen: str,
    store_dir: str,
    server_name: str = "hearthbeat",
    store_bytes: int | None = None,
) -> dict[str, object]:
    """Describe one broker node. Write it with `json.dumps(..., ensure_ascii=False)`.

    The services sign in as `SERVICE_USER`. Ingest alone also signs in as `SYSTEM_USER`, to admit
    devices, list their sessions and close them. The broker asks ingest about every other client.
    """
    return {
        "server_name": server_name,
        "listen": listen,
        "max_payload": MAX_PAYLOAD_BYTES,
        # Room for the largest batches that a service may be pulling from all its streams at once.
        "max_pending": 160 * 2**20,
        # A frozen replica or node keeps its share of the work until it has missed two pings. MQTT
        # clients are not pinged.
        "ping_interval": "5s",
        # The default of two minutes loses acknowledged writes in a power cut, and "always" would
        # wait for the disk on every heartbeat.
        "jetstream": {"store_dir": store_dir, "sync_interval": "1s"}
        | ({"max_file_store": store_bytes} if store_bytes else {}),
        "mqtt": {"listen": mqtt_listen},
        "system_account": SYSTEM_ACCOUNT,
        "accounts": {
            ACCOUNT: {
                "jetstream": "enabled",
                "users": [_user(SERVICE_USER, service_password)],
                "imports": [
                    {"stream": {"account": SYSTEM_ACCOUNT, "subject": subject}}
                    for subject in SESSION_SUBJECTS
                ],
            },
            SYSTEM_ACCOUNT: {
                "users": [_user(SYSTEM_USER, system_password)],
                "exports": [
                    {"stream": subject, "accounts": [ACCOUNT]} for subject in SESSION_SUBJECTS
                ],
            },
        },
        "authorization": {
            "timeout": AUTH_TIMEOUT_SECONDS,
            "auth_callout": {
                "issuer": issuer,
                # Requests carry devices' passwords, so they go where only ingest can listen.
                "account": SYSTEM_ACCOUNT,
                "auth_users": [SERVICE_USER, SYSTEM_USER],
            },
        },
    }


def _user(name: str, password: str) -> dict[str, object]:
    # The MQTT port faces the world: a service's password must be worthless there.
    return {"user": name, "password": password, "allowed_connection_types": ["STANDARD"]}
