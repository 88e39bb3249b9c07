import pytest

from hearthbeat_connector.home_assistant import confirmation
from hearthbeat_hub.home_assistant.mapping import readings
from hearthbeat_model.connectors import MusicOperation, SetOperation
from tests.connector.fake_home_assistant import entity

SPEECH = "http://127.0.0.1:8123/api/tts_proxy/abc.mp3"


def player(state, content=None, at=0, length=None):
    return entity("media_player.a", state, at=at, media_content_id=content, media_duration=length)


IDLE, MUSIC = player("idle"), player("playing", "song")


@pytest.mark.parametrize(
    ("before", "reports", "played"),
    [
        (IDLE, [player("buffering", SPEECH), player("playing", SPEECH), IDLE], True),
        (IDLE, [player("playing"), IDLE], True),
        (IDLE, [player("playing", SPEECH), player("buffering", SPEECH), IDLE], True),
        (MUSIC, [player("playing", SPEECH, length=4), player("playing", "song", at=4)], True),
        (IDLE, [], False),
        (IDLE, [player("playing", SPEECH)], False),
        (IDLE, [player("buffering", SPEECH), IDLE], False),
        (IDLE, [player("playing", SPEECH), player("paused", SPEECH)], False),
        (IDLE, [player("playing", SPEECH, length=1), player("unavailable", at=9)], False),
        (IDLE, [player("playing", SPEECH, length=9), player("idle", at=2)], False),
        (IDLE, [MUSIC, IDLE], False),
        (MUSIC, [MUSIC, IDLE], False),
        (MUSIC, [player("playing", SPEECH), MUSIC], False),
        (player("playing"), [player("playing"), IDLE], False),
        (player("playing", SPEECH), [player("playing", SPEECH), IDLE], False),
    ],
)
def test_speech_counts_only_when_this_message_was_seen_to_play_to_its_end(before, reports, played):
    playback = confirmation.Playback(before)
    for report in reports:
        playback = playback.after(report)
    assert playback.played is played


def shown(change, before, after):
    was, now = readings.state(before, "°C"), readings.state(after, "°C")
    return confirmation.shown(change, {}, before, was, after, now)


@pytest.mark.parametrize(
    ("state", "position", "answered", "settled"),
    [
        ("open", 80, 80, True),
        ("open", 10, None, False),
        ("opening", 40, None, False),
        ("open", 40, 40, False),
    ],
)
def test_a_field_that_has_not_moved_or_is_moving_is_no_evidence(state, position, answered, settled):
    change = SetOperation(kind="set", set={"cover.position": 80})
    before = entity("cover.a", "open", current_position=10)
    answer = shown(change, before, entity("cover.a", state, current_position=position))
    assert (answer.get("cover.position"), confirmation.settled(change, {}, answer)) == (
        answered,
        settled,
    )


def test_other_music_that_goes_on_playing_does_not_confirm_the_music_asked_for():
    change = MusicOperation(kind="music", action="play", media="radio")
    assert shown(change, MUSIC, MUSIC) == {}
    assert shown(change, MUSIC, player("playing", "radio")) == {"speaker.playing": True}


@pytest.mark.parametrize(
    ("reported", "same"),
    [("#55AAFF", True), ("#336698", True), ("#5588ff", False), ("blue", False)],
)
def test_a_colour_may_come_back_at_another_strength(reported, same):
    change = SetOperation(kind="set", set={"light.color": "#336699"})
    assert confirmation.settled(change, {}, {"light.color": reported}) is same
