"""Encrypts the secrets that the gateway must read again, with a key that no database holds."""

import hmac
import json
from base64 import b64decode, b64encode
from contextlib import suppress

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from hearthbeat_gateway.settings import Settings


class Sealer:
    def __init__(self, current: str, *earlier: str) -> None:
        """Seals with the `current` key, and opens what any of the keys has sealed."""
        self._digest_key = hmac.digest(current.encode(), b"hearthbeat digests", "sha256")
        self._boxes = [
            Aead(hmac.digest(key.encode(), b"hearthbeat sealing", "sha256"))
            for key in (current, *earlier)
        ]

    @classmethod
    def of(cls, settings: Settings) -> "Sealer":
        """The service token is the key until `secret_key` is set. What it sealed still opens."""
        keys = (settings.secret_key, settings.service_token)
        return cls(*(key.get_secret_value() for key in keys if key))

    def seal(self, secret: str, owner: str) -> str:
        """Encrypt a secret. `owner` names its row, so the result cannot be used in another row."""
        return b64encode(self._boxes[0].encrypt(secret.encode(), owner.encode())).decode()

    def digest(self, *parts: str) -> str:
        """A keyed hash of the parts, which cannot be tested against guesses without the key."""
        return hmac.digest(self._digest_key, json.dumps(parts).encode(), "sha256").hex()

    def open(self, sealed: str, owner: str) -> str | None:
        """Decrypt a secret. None if it was sealed with a key that the gateway no longer has."""
        for box in self._boxes:
            with suppress(CryptoError):
                return box.decrypt(b64decode(sealed), owner.encode()).decode()
        return None
