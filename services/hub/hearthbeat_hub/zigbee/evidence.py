"""What a device's state message proves.

Zigbee2MQTT publishes reports, answers, echoes of writes and replays of its cache on one topic, and
by default fills each with every cached field. So a field counts only if it differs from the last
message, and one that a write could have put there counts only once a read has confirmed it.
"""

import math
from datetime import timedelta

from hearthbeat_hub.route import Heard, Pressed, Reported, RouteEvent
from hearthbeat_hub.zigbee.codecs import LONGEST_TEXT, Payload
from hearthbeat_hub.zigbee.device import Device, Readings, asked_key
from hearthbeat_hub.zigbee.reads import Reads
from hearthbeat_model.state import Value

# The replay comes at once after a start or a rename, or later if extensions are slow to start.
PROMPT_REPLAY = timedelta(seconds=3).total_seconds()
LATE_REPLAY = timedelta(seconds=30).total_seconds()


class Evidence:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        self._starting_since = -math.inf

    def starting(self, now: float) -> None:
        self._starting_since = now

    def started(self) -> None:
        self._starting_since = -math.inf

    def weigh(
        self, device: Device, message: Payload, retained: bool, now: float
    ) -> list[RouteEvent]:
        action = message.get("action")
        pressed = isinstance(action, str) and action != ""
        replayed = retained or (not pressed and self._is_replay(device, message, now))
        blind = device.cached and device.last_message == -math.inf
        readings = device.decode(message)
        news = device.absorb(readings, now)
        if replayed:
            for thing, state in news.items() if device.cached else ():
                sensed = (key for key in state if thing.fields[key].sensed)
                thing.replayed = tuple({*thing.replayed, *sensed})
            return []

        echo = device.take_echo(readings, now) if device.writes and not pressed else None
        if echo:
            self._reads.radio.vacate(device.listing.ieee)
            self._reads.start_over(device, now)
            own = {} if blind else self._own_word(device, news, False, now, may_check=False)
            return [Reported(thing.address, state) for thing, state in own.items()]

        read = self._reads.hear(device, message, readings, {} if blind else news, now)
        if not news and not read and not pressed:
            news = _repeats_of_replayed(readings)
        own = self._own_word(device, news, blind, now, may_check=read is None)
        if read and read.answered == len(read.keys) and not device.cached:
            # The read ends here, and reports its own fields.
            state = own.pop(read.thing, {})
            if rest := {key: state[key] for key in state if asked_key(key) not in read.keys}:
                own[read.thing] = rest
        events: list[RouteEvent] = [Reported(thing.address, state) for thing, state in own.items()]
        if not read and (not own or device.listing.sleepy):
            events += (Heard(thing.address) for thing in device.things.values() if thing not in own)
        if pressed and device.things:
            button = device.things.get("") or next(iter(device.things.values()))
            events.append(Pressed(button.address, str(action)[:LONGEST_TEXT]))
        return events + self._reads.go_on(read, now) if read else events

    def _is_replay(self, device: Device, message: Payload, now: float) -> bool:
        if not device.cached:
            return False
        if device.last_message <= device.renamed_at and now < device.renamed_at + PROMPT_REPLAY:
            device.renamed_at = -math.inf
            return True
        if device.last_message >= self._starting_since:
            return False
        # A link quality is there only if the device has been heard since Zigbee2MQTT started.
        window = LATE_REPLAY if message.get("linkquality") is None else PROMPT_REPLAY
        return now < self._starting_since + window

    def _own_word(
        self, device: Device, news: Readings, blind: bool, now: float, *, may_check: bool
    ) -> Readings:
        """The part of the news that only the device can have caused. The rest is asked for.

        `blind` is for a first message, which has none before it to differ from. A sensor's cached
        reading is still its own last word, and an alarm cannot wait, so those count.
        """
        own: Readings = {}
        for thing, state in news.items():
            sure: dict[str, Value] = {}
            unsure: list[str] = []
            for key, value in state.items():
                field = thing.fields[key]
                if field.sensed or not (blind or (device.optimistic and field.echoed)):
                    sure[key] = value
                elif thing.fields[asked_key(key)].readable:
                    unsure.append(asked_key(key))
                elif may_check and not blind and not device.writes:
                    # It cannot be asked, and no write is known that this could be the echo of.
                    sure[key] = value
            if thing.replayed:
                thing.replayed = tuple(key for key in thing.replayed if key not in sure)
            if sure:
                own[thing] = sure
            if unsure and may_check:
                self._reads.check(thing, unsure, now)
        return own


def _repeats_of_replayed(readings: Readings) -> Readings:
    """Nothing else explains this live message, so the sensor has said what was only replayed."""
    return {
        thing: {key: state[key] for key in thing.replayed if key in state}
        for thing, state in readings.items()
    }
