"""The code on a factory device's label: 100 random bits, in Crockford's base 32."""

import hashlib
import unicodedata

LENGTH = 20
_GROUP = 4
_ALPHABET = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_FROM_BYTES = bytes.maketrans(bytes(range(256)), _ALPHABET * 8)
_LOOK_ALIKES = str.maketrans("OILU", "011V")


def from_bytes(random: bytes) -> str:
    """Spell a code as it is printed, with five bits of each byte."""
    letters = random[:LENGTH].translate(_FROM_BYTES).decode()
    return "-".join(letters[start : start + _GROUP] for start in range(0, LENGTH, _GROUP))


def plain(typed: str) -> str:
    """Undo letter case, spaces, dashes, and letters that are easily taken for others."""
    letters = filter(str.isalnum, unicodedata.normalize("NFKC", typed).upper())
    return "".join(letters).translate(_LOOK_ALIKES)


def hashed(typed: str) -> str:
    """A fast hash is enough: the code is random, so there is nothing to guess from."""
    return hashlib.sha256(f"claim {plain(typed)}".encode()).hexdigest()
