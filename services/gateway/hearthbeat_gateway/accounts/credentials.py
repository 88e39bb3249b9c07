"""E-mail addresses, passwords and tokens, and how the secret ones are hashed."""

import asyncio
import hashlib
import re
import secrets
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from pydantic import AfterValidator, Field, StringConstraints

from hearthbeat_gateway.accounts.mail import ONE_MAILBOX

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1024


def _address(text: str) -> str:
    if not (text.isprintable() and re.fullmatch(r"[^@ ]+@[^@ ]+", text)):
        raise ValueError("must be an e-mail address, such as name@example.org")
    return unicodedata.normalize("NFC", text)


def _mailbox(address: str) -> str:
    if not ONE_MAILBOX.fullmatch(address):
        raise ValueError("must be one e-mail address alone, such as name@example.org")
    return address


Email = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, max_length=254),
    AfterValidator(_address),
    Field(examples=["name@example.org"]),
]
Mailbox = Annotated[Email, AfterValidator(_mailbox)]
Code = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=1024),
    Field(description="What follows `=` in the link."),
]
Password = Annotated[str, Field(max_length=MAX_PASSWORD_LENGTH)]
NewPassword = Annotated[Password, Field(min_length=MIN_PASSWORD_LENGTH)]


def new_token() -> str:
    return secrets.token_hex(32)


def digest(token: str) -> str:
    """A quick hash is enough for a secret that was drawn at random."""
    return hashlib.sha256(token.strip().encode()).hexdigest()


class Passwords:
    """Hashes with Argon2id on one thread, so that a flood of sign-ins costs one core and 19 MiB."""

    def __init__(self) -> None:
        self._hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
        self._thread = ThreadPoolExecutor(1, "passwords")

    async def hash(self, password: str) -> str:
        return await asyncio.wrap_future(
            self._thread.submit(self._hasher.hash, _normalized(password))
        )

    async def matches(self, hashed: str | None, password: str) -> bool:
        if hashed is None:
            # This takes as long as a check, so timing does not reveal which accounts exist.
            await self.hash(password)
            return False
        check = self._thread.submit(self._hasher.verify, hashed, _normalized(password))
        try:
            return await asyncio.wrap_future(check)
        except VerifyMismatchError:
            return False


def _normalized(password: str) -> str:
    """Normalize the password, since keyboards differ in how they encode an accent."""
    return unicodedata.normalize("NFC", password)
