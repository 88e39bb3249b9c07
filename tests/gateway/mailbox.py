"""A real SMTP server on this machine, and what it has been given."""

import email
import email.policy
import re
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support.processes import free_port
from tests.support.waiting import eventually

PUBLIC_URL = "https://home.example.org"


class Mailbox:
    def __init__(self):
        self.port, self.messages, self.refusing = free_port(), [], False
        self.settings = {
            "smtp_url": f"smtp://127.0.0.1:{self.port}",
            "mail_from": "Acme <hello@example.org>",
            "public_url": PUBLIC_URL,
        }

    async def handle_DATA(self, server, session, envelope):
        if self.refusing:
            return "451 Try again later"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((envelope.rcpt_tos, message))
        return "250 OK"

    async def take(self, recipient):
        """The next message, which must be for this recipient alone."""
        await eventually(lambda: self.messages, interval=0.01)
        recipients, message = self.messages.pop(0)
        assert recipients == [recipient]
        return message

    async def code(self, recipient, purpose):
        text = (await self.take(recipient)).get_content()
        return re.search(rf"^{PUBLIC_URL}/#{purpose}=(\w+)\s*$", text, re.MULTILINE)[1]


@contextmanager
def smtp_server(**options):
    mailbox = Mailbox()
    controller = Controller(
        mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost", **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
