import pytest
from pydantic import ValidationError

from hearthbeat_chassis.settings import DatabaseSettings, ServiceSettings


@pytest.mark.parametrize(
    "url",
    [
        "sqlite:////data/a b@c.db",
        "postgres://me:p%2Fw@db:5432/ingest?sslmode=require",
        "postgresql://me@one:5432,two:5432/ingest",
        "postgresql:///ingest?host=/run/postgresql",
    ],
)
def test_a_database_url_may_end_in_the_newline_of_its_secrets_file(url):
    assert DatabaseSettings(database_url=f"{url}\r\n").database_url.get_secret_value() == url


@pytest.mark.parametrize(
    "url", ["hunter", "mysql://me:hunter@db/a", *(f"postgres://me:hunter{c}2@db/a" for c in "/?#@")]
)
def test_any_other_is_refused_without_its_password(url):
    with pytest.raises(ValidationError, match="must be sqlite") as raised:
        DatabaseSettings(database_url=url)
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("half", ["grpc_cert", "grpc_key"])
def test_half_of_a_key_pair_is_refused_rather_than_served_in_the_clear(half):
    rest = {"database_url": "sqlite:///a", "nats_url": "nats://a", "service_token": "t" * 16}
    with pytest.raises(ValidationError, match="together"):
        ServiceSettings(**rest, **{half: "tls.pem"})
