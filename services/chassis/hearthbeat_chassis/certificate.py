"""A server's TLS certificate, whose files may be renewed while the server runs."""

import logging
import ssl
from datetime import timedelta
from pathlib import Path

from hearthbeat_chassis.periodic import every

log = logging.getLogger(__name__)

RENEWAL_CHECK = timedelta(seconds=10)


class Certificate:
    def __init__(self, chain: Path, key: Path) -> None:
        """Raises `OSError` if the files cannot be read, or are not a certificate and its key."""
        self._files = chain, key
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._loaded = self._changed_at()
        self._load_into(self.context)

    async def keep_current(self) -> None:
        await every(RENEWAL_CHECK, self.load_if_renewed)

    async def load_if_renewed(self) -> None:
        if (changed_at := self._changed_at()) == self._loaded:
            return
        self._loaded = changed_at
        try:
            # A new certificate with the old key would spoil the context in use, so the files are
            # tried on a spare context first.
            self._load_into(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            self._load_into(self.context)
        except OSError as error:
            log.warning("Keeping the earlier certificate: the new files do not load (%s).", error)

    def _changed_at(self) -> list[int]:
        return [file.stat().st_ctime_ns for file in self._files if file.exists()]

    def _load_into(self, context: ssl.SSLContext) -> None:
        # Without a password, OpenSSL would ask for one at the terminal if the key is encrypted.
        context.load_cert_chain(*self._files, password=b"")
