"""A hub's voice state, as the hub or its relay reports it."""

from hearthbeat_model.document import Message
from hearthbeat_model.topics import topic_prefix

VOICE = "voice"


class VoiceReport(Message):
    listening: bool
    room_enabled: bool = True


def relayed_voice_topic(relay_id: str, hub_id: str) -> str:
    """The topic is under the relay's prefix, so a report never counts as hearing from the hub."""
    return f"{topic_prefix(relay_id)}/{VOICE}/{hub_id}"
