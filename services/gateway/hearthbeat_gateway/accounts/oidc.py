"""Signing in at an OpenID Connect provider: the code flow with PKCE, through Authlib.

The browser that starts keeps one secret, its `attempt`. The state, the nonce and the PKCE verifier
are all derived from that, so only this browser can finish, and it can do so at any replica.
"""

import hmac
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from hearthbeat_chassis.errors import UNAVAILABLE
from hearthbeat_gateway.accounts.credentials import Email, digest
from hearthbeat_gateway.accounts.errors import PROVIDER_REFUSED
from hearthbeat_gateway.accounts.settings import AccountSettings

TIMEOUT_SECONDS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    email: str | None
    email_verified: bool


class Provider:
    def __init__(self, settings: AccountSettings) -> None:
        # Imported only where a provider is set, since it would slow every other start.
        from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App

        # At DEBUG, Authlib logs the PKCE verifier.
        logging.getLogger("authlib").setLevel(logging.INFO)
        self._issuer = str(settings.oidc_issuer).removesuffix("/")
        self._way_back = f"{settings.public_url}/"
        secret = settings.oidc_client_secret
        self._client = StarletteOAuth2App(
            StarletteIntegration("provider"),
            client_id=settings.oidc_client_id,
            client_secret=secret.get_secret_value() if secret else None,
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email",
                "code_challenge_method": "S256",
                "timeout": TIMEOUT_SECONDS,
            },
        )

    async def sign_in_url(self, attempt: str) -> str:
        with _failures_as_problems():
            await self._exact_issuer()
            made = await self._client.create_authorization_url(
                self._way_back,
                state=_derived("state", attempt),
                nonce=_derived("nonce", attempt),
                code_verifier=_derived("verifier", attempt),
            )
        return str(made["url"])

    async def identify(self, attempt: str, state: str, code: str) -> Identity:
        if not hmac.compare_digest(state.encode(), _derived("state", attempt).encode()):
            raise PROVIDER_REFUSED(why="it began in another browser or tab")
        with _failures_as_problems():
            issuer = await self._exact_issuer()
            token = await self._client.fetch_access_token(
                self._way_back, code=code, code_verifier=_derived("verifier", attempt)
            )
            claims = await self._client.parse_id_token(token, _derived("nonce", attempt))
            if claims is None:
                raise PROVIDER_REFUSED(why="the provider gave no ID token")
            subject = str(claims["sub"])
            # The specification puts the address in UserInfo, and some providers only there.
            if "email" not in claims and "userinfo_endpoint" in self._client.server_metadata:
                token["userinfo"] = claims  # Authlib then checks that the subject is the same.
                claims = await self._client.userinfo(token=token)
        verified = claims.get("email_verified") in (True, "true")
        return Identity(issuer, subject, _address(claims.get("email")), verified)

    async def _exact_issuer(self) -> str:
        """The issuer in the provider's metadata, which must be the one in our settings.

        Authlib checks ID tokens against the metadata's issuer, and not against ours.
        """
        issuer = str((await self._client.load_server_metadata()).get("issuer"))
        if issuer.removesuffix("/") != self._issuer:
            log.error("HEARTHBEAT_OIDC_ISSUER is not the provider's issuer, which is %r", issuer)
            raise UNAVAILABLE(what="sign-in provider")
        return issuer


def _derived(purpose: str, attempt: str) -> str:
    return digest(f"{purpose} {attempt}")


def _address(claim: object) -> str | None:
    try:
        return str(TypeAdapter(Email).validate_python(claim))
    except ValidationError:
        return None


@contextmanager
def _failures_as_problems() -> Iterator[None]:
    from authlib.common.errors import AuthlibBaseError
    from httpx2 import HTTPError

    try:
        yield
    except AuthlibBaseError as error:
        log.warning("a sign-in at the provider failed: %r", error.error)
        raise PROVIDER_REFUSED(why=f"the provider's answer was {error.error}") from None
    except (HTTPError, ValueError) as error:  # A ValueError means an answer that is not JSON.
        log.warning("the sign-in provider cannot be used: %r", error)
        raise UNAVAILABLE(what="sign-in provider") from None
