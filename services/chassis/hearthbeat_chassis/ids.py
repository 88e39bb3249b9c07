"""Short random ids, such as `dev_x7k2m9q4w1ab`."""

import base64
import secrets


def new_id(prefix: str) -> str:
    return f"{prefix}_{base64.b32hexencode(secrets.token_bytes(10)).decode().lower()[:12]}"
