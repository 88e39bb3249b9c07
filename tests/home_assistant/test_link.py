"""The route's connection, against a stand-in on a real socket."""

import pytest

from hearthbeat_hub.home_assistant import link
from hearthbeat_hub.route import RouteChanged
from tests.connector.fake_home_assistant import TOKEN, FakeHomeAssistant
from tests.connector.running import running
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("token", "change"),
    [
        (f" {TOKEN}\n", RouteChanged(True)),
        ("wr0ng", RouteChanged(False, "home_assistant_token_refused")),
    ],
)
async def test_the_token_decides_the_route_and_is_never_logged(monkeypatch, caplog, token, change):
    monkeypatch.setenv(link.TOKEN_VARIABLE, token)
    caplog.set_level("INFO")
    heard = []

    def deliver(events):
        heard.extend(event for event in events if isinstance(event, RouteChanged))
        made.flush()

    async with FakeHomeAssistant().serving() as assistant:
        [made] = link.links([assistant.url.upper() + "/"], "hub")
        async with running(made.run(deliver)):
            await eventually(lambda: heard)
    assert heard == [change]
    assert made.name in caplog.text
    assert token.strip() not in caplog.text


@pytest.mark.parametrize(
    ("urls", "words"),
    [
        (["http://127.0.0.1:8123"], link.TOKEN_VARIABLE),
        (["http://:s3cret@127.0.0.1"], "must look like"),
        (["127.0.0.1:8123"], "must look like"),
        (["http://127.0.0.1:1", "http://127.0.0.1:2"], "one Home Assistant"),
    ],
)
def test_a_wrong_option_says_what_is_needed(monkeypatch, urls, words):
    monkeypatch.delenv(link.TOKEN_VARIABLE, raising=False)
    with pytest.raises(ValueError, match=words) as refusal:
        link.links(urls, "hub")
    assert "s3cret" not in str(refusal.value)
