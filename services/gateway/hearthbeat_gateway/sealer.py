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
        """It seals with the `current` key, and opens what any of the keys has sealed."""
        self._digest_key = hmac.digest(current.encode(), b"hearthbeat digests", "sha256")
        self._boxes = [
            Aead(hmac.digest(key.encode(), b"hearthbeat sealing", "sha256"))
            for key in (current, *earlier)
        ]

    @classmethod
    def of(cls, settings: Settings) -> "Sealer":
        """The service token stands in until a key is set, and what it sealed still opens after."""
        keys = (settings.secret_key, settings.service_token)
        return cls(*(key.get_secret_value() for key in keys if key))

    def seal(self, secret: str, owner: str) -> str:
        """`owner` names the row, so that the result opens in no other."""
        return b64encode(self._boxes[0].encrypt(secret.encode(), owner.encode())).decode()

    def digest(self, *parts: str) -> str:
        """One that cannot be tested against guesses without the key."""
        return hmac.digest(self._digest_key, json.dumps(parts).encode(), "sha256").hex()

    def open(self, sealed: str, owner: str) -> str | None:
        """None if it was sealed with a key that the gateway no longer has."""
        for box in self._boxes:
            with suppress(CryptoError):
                return box.decrypt(b64decode(sealed), owner.encode()).decode()
        return None
