import logging

import pytest

from hearthbeat_hub.external import attempt


@pytest.fixture(autouse=True)
def no_secret_in_the_log(caplog):
    caplog.set_level(logging.DEBUG, "hearthbeat_hub")
    yield
    assert not [it for it in caplog.get_records("call") if "s3cret" in it.getMessage()]


@pytest.fixture
def impatient(monkeypatch):
    """Call it once what must succeed is done: a busy machine can miss these times."""

    def shorten(name):
        monkeypatch.setattr(attempt, name, 0.1)

    return shorten
