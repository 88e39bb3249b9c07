"""How a one-time link reaches its person: by mail where SMTP is set, or else in the answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from datetime import timedelta
from typing import Any

from pydantic import AwareDatetime, Field

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_gateway.accounts.mail import Letter, Mailer, MailServer
from hearthbeat_gateway.accounts.settings import AccountSettings
from hearthbeat_gateway.store import links
from hearthbeat_gateway.store.links import Link
from hearthbeat_model.document import Document

RETRY_PAUSES = (timedelta(seconds=5), timedelta(minutes=1))

log = logging.getLogger(__name__)


class Delivered(Document):
    mailed: bool = Field(description="The link went by mail, so it is not shown here.")
    link: str | None = Field(
        description="Shown once. Only a path, unless the platform knows its public URL."
    )
    code: str | None = Field(description="The secret in that link, for programs.")
    expires_at: AwareDatetime = Field(description="When the link stops working.")


class LinkDelivery:
    def __init__(
        self,
        database: Database,
        settings: AccountSettings,
        spawn: Callable[[Coroutine[Any, Any, None]], None],
    ) -> None:
        self._database = database
        self._spawn = spawn
        self.console_url = f"{settings.public_url or ''}/"
        self.mailer = (
            Mailer(MailServer.at(settings.smtp_url.get_secret_value()), settings.mail_from)
            if settings.smtp_url and settings.mail_from
            else None
        )

    @property
    def by_mail(self) -> bool:
        return self.mailer is not None

    async def deliver(self, link: Link, code: str, letter: Callable[[str], Letter]) -> Delivered:
        """Mail the link, or return it to be shown. If the mail fails, the link is withdrawn."""
        # A browser sends nothing after `#`, so no proxy logs the code.
        url = f"{self.console_url}#{link.purpose}={code}"
        if not self.mailer:
            return Delivered(mailed=False, link=url, code=code, expires_at=link.expires_at)
        try:
            await self.mailer.send(link.email, letter(url))
        except Problem:
            await links.withdraw(self._database, link.id)
            raise
        return Delivered(mailed=True, link=None, code=None, expires_at=link.expires_at)

    def later(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` in the background, with retries.

        Neither the request's answer nor its timing then reveals whether any mail was sent.
        """

        async def attempts() -> None:
            for pause in (timedelta(), *RETRY_PAUSES):
                await asyncio.sleep(pause.total_seconds())
                try:
                    await work()
                    return
                except Problem as problem:
                    log.warning("a link was not mailed: %s", problem.reason)

        self._spawn(attempts())
