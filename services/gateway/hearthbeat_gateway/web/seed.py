"""Ids and secrets that come out the same on each try of one request."""

import base64
import hmac
import secrets
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Seed:
    _secret: str = field(default_factory=secrets.token_hex, repr=False)

    def id(self, prefix: str) -> str:
        """An id in the form that the chassis's `new_id` gives."""
        return f"{prefix}_{base64.b32hexencode(self._drawn(f'id {prefix}')).decode().lower()[:12]}"

    def secret(self, purpose: str = "") -> str:
        """A secret in the form that `new_token` gives."""
        return self._drawn(f"secret {purpose}").hex()

    def _drawn(self, label: str) -> bytes:
        return hmac.digest(self._secret.encode(), label.encode(), "sha256")
