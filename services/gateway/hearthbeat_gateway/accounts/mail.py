"""Sends plain-text mail through the operator's SMTP server."""

import asyncio
import logging
import re
import smtplib
import ssl
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from enum import StrEnum
from urllib.parse import unquote, urlsplit

from hearthbeat_gateway.accounts.errors import MAIL_FAILED

TIMEOUT_SECONDS = 15
# A mail header would read the excluded characters as a list of addresses, a name or a comment.
ONE_MAILBOX = re.compile(r'(?!.*=\?)[^\s@,;:<>()\[\]\\"]+@[^\s@,;:<>()\[\]\\"]+')

log = logging.getLogger(__name__)


class Security(StrEnum):
    TLS = "smtps"
    STARTTLS = "smtp+starttls"
    NONE = "smtp"


_USUAL_PORTS = {Security.TLS: 465, Security.STARTTLS: 587, Security.NONE: 25}


@dataclass(frozen=True)
class MailServer:
    security: Security
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @classmethod
    def at(cls, url: str) -> "MailServer":
        why = (
            "must be smtps://USER:PASSWORD@HOST, smtp+starttls://USER:PASSWORD@HOST or "
            "smtp://HOST, with any / ? # in the password percent-encoded"
        )
        try:
            parts = urlsplit(url.strip())
            security = Security(parts.scheme)
            port = parts.port or _USUAL_PORTS[security]
        except ValueError:
            raise ValueError(why) from None  # The cause may quote the password.
        if not parts.hostname or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError(why)
        if parts.username and security is Security.NONE:
            raise ValueError("would send its password unencrypted; use smtps or smtp+starttls")
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(security, parts.hostname, port, user, password)


@dataclass(frozen=True)
class Letter:
    subject: str
    text: str = field(repr=False)


def sender(text: str) -> str:
    if not (text.strip().isprintable() and ONE_MAILBOX.fullmatch(parseaddr(text)[1])):
        raise ValueError("must look like hello@example.org or Acme <hello@example.org>")
    return text.strip()


@dataclass(frozen=True)
class Mailer:
    server: MailServer
    sender: str

    async def send(self, recipient: str, letter: Letter) -> None:
        """Returns once the server has accepted the message."""
        if not ONE_MAILBOX.fullmatch(recipient):
            raise MAIL_FAILED()
        try:
            await asyncio.to_thread(self._send, recipient, letter)
        except (OSError, ValueError) as error:
            # The error's text is not logged, since the server may quote the recipient.
            code = getattr(error, "smtp_code", "")
            log.warning("mail through %s failed: %s %s", self.server.host, type(error), code)
            raise MAIL_FAILED() from None

    def _send(self, recipient: str, letter: Letter) -> None:
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = self.sender, recipient, letter.subject
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain=parseaddr(self.sender)[1].partition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(letter.text, cte="quoted-printable")

        server = self.server
        with (
            smtplib.SMTP_SSL(
                server.host,
                server.port,
                timeout=TIMEOUT_SECONDS,
                context=ssl.create_default_context(),
            )
            if server.security is Security.TLS
            else smtplib.SMTP(server.host, server.port, timeout=TIMEOUT_SECONDS)
        ) as connection:
            if server.security is Security.STARTTLS:
                connection.starttls(context=ssl.create_default_context())
            if server.user:
                connection.login(server.user, server.password)
            connection.send_message(message, to_addrs=[recipient])
