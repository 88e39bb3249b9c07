"""The operator's settings for accounts, and the rules that follow from them."""

import ssl
import subprocess

import pytest
from aiosmtpd.smtp import AuthResult
from pydantic import ValidationError

from hearthbeat_chassis.errors import Problem
from hearthbeat_gateway.accounts.mail import Letter, Mailer, MailServer
from hearthbeat_gateway.accounts.settings import AccountSettings
from hearthbeat_gateway.notifications import allowed_targets, apprise_client
from tests.gateway.mailbox import smtp_server

REQUIRED = {"database_url": "sqlite:///unused", "nats_url": "unused", "service_token": "x" * 16}
SERVICES = ["pover", "tgram", "discord", "slack", "pbul", "ntfys://push.example.org"]


@pytest.mark.parametrize(
    ("given", "faults"),
    [
        ({"smtp_url": "smtps://me:hunter2@mail.example.org"}, ["mail_from", "public_url"]),
        ({"smtp_url": "smtp://me:hunter2@mail.example.org"}, ["smtp_url"]),
        ({"smtp_url": "smtps://me:hunter2/@mail.example.org"}, ["smtp_url"]),
        ({"oidc_issuer": "https://id.example.org"}, ["oidc_client_id", "public_url"]),
        ({"oidc_issuer": "http://id.example.org"}, ["oidc_issuer"]),
        ({"public_url": "home.example.org"}, ["public_url"]),
        ({"cors_origins": "*"}, ["cors_origins"]),
        ({"cors_origins": "https://app.example.org/page"}, ["cors_origins"]),
        ({"notification_services": "pover, json"}, ["notification_services"]),
    ],
)
def test_a_setting_that_is_unsafe_or_incomplete_is_refused_by_name(given, faults):
    with pytest.raises(ValidationError) as refused:
        AccountSettings(**REQUIRED, **given)
    assert [error["loc"][0] for error in refused.value.errors()] == faults
    assert "hunter2" not in str(refused.value)


def test_a_list_is_read_from_its_variable_as_people_type_it(monkeypatch):
    monkeypatch.setenv("HEARTHBEAT_NOTIFICATION_SERVICES", " Pover:// ,, ntfys://NTFY.sh/\n")
    settings = AccountSettings(**REQUIRED)
    assert settings.notification_services == ("pover", "ntfys://ntfy.sh")
    assert (settings.cors_origins, settings.sign_up, settings.oidc_sign_up) == ((), False, False)


@pytest.mark.parametrize(
    "url",
    [
        f"pover://{'u' * 30}@{'a' * 30}",
        "tgram://123456789:abcdefg_hijklmnop/-100123",
        f"discord://{'1' * 18}/{'t' * 64}",
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "pbul://o.abcdefghijklmnop",
        "ntfys://me:password@Push.example.org/topic",
    ],
)
def test_an_allowed_service_takes_its_usual_url_and_no_options(url):
    assert allowed_targets.is_allowed(url, SERVICES)
    assert apprise_client.is_usable(url)
    assert not allowed_targets.is_allowed(f"{url}?template=file", SERVICES)
    assert not allowed_targets.is_allowed(url, [])


@pytest.mark.parametrize(
    "url",
    [
        "ntfys://example.net/topic",
        "ntfy://push.example.org/topic",
        "ntfys://push.example.org",
        "ntfys://push.example.org:8443/topic",
        "ntfys://push.example.org.example.net/topic",
        "ntfys://push.example.org@example.net/topic",
        "ntfys://push.example.org/topic@example.net",
        "ntfys://push.example.org/topic, json://example.net",
        "ntfys://push.example.org/topic\n",
        "discord://../../elsewhere",
        "jsons://push.example.org/topic",
    ],
)
def test_a_member_cannot_choose_the_host(url):
    assert not allowed_targets.is_allowed(url, SERVICES)


@pytest.mark.parametrize("scheme", ["smtps", "smtp+starttls"])
async def test_mail_signs_in_only_to_a_server_whose_certificate_is_trusted(
    scheme, tmp_path, monkeypatch
):
    logins = []

    def authenticator(server, session, envelope, mechanism, given):
        logins.append((given.login, given.password))
        return AuthResult(success=True)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key -out cert"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    tls = {"ssl_context": context} if scheme == "smtps" else {"tls_context": context}
    with smtp_server(authenticator=authenticator, auth_require_tls=False, **tls) as mailbox:
        server = MailServer.at(f"{scheme}://me%40acme:p%2Fss@localhost:{mailbox.port}")
        mailer = Mailer(server, "hello@example.org")
        with pytest.raises(Problem, match="mail server"):
            await mailer.send("ada@example.org", Letter("Hello", "Text"))
        assert logins == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        await mailer.send("ada@example.org", Letter("Hello", "Text"))
        assert (await mailbox.take("ada@example.org"))["Subject"] == "Hello"
        assert logins == [(b"me@acme", b"p/ss")]
