"""The internet between the hubs and the platform. Messages cross it as bytes."""

from collections.abc import Callable

from hearthbeat_model.document import Message
from hearthbeat_model.run_messages import Chunk
from tests.simulation.world import World

LATENCY = 0.02
# The longest outlasts an offer, the queue, and the hub's memory of both.
DELAYS = (0.1, 0.1, 0.5, 0.5, 2, 2, 6, 6, 40, 900)


class Network:
    def __init__(self, world: World) -> None:
        self._world = world
        self.trouble = 0.0
        """The chance of each kind of fault, for each message."""
        self.in_flight = 0

    def carry(self, route: str, message: Message, deliver: Callable[[bytes], object]) -> None:
        world = self._world
        if isinstance(message, Chunk) and world.chance(self.trouble / 2):
            world.note("faults: chunks damaged")
            message = message.model_copy(update={"text": message.text.replace("1", "2", 1)})
        data = message.encode()
        world.note(f"messages: {route}", data)
        if world.chance(self.trouble):
            world.note("faults: messages dropped")
            return
        delays = [LATENCY]
        if world.chance(self.trouble):
            world.note("faults: messages held back")
            delays = [self._delay()]
        if world.chance(self.trouble):
            world.note("faults: messages repeated")
            delays.append(self._delay())

        def arrive() -> None:
            self.in_flight -= 1
            deliver(data)

        for delay in delays:
            self.in_flight += 1
            world.after(delay, arrive)

    def _delay(self) -> float:
        return self._world.dice.choice(DELAYS) * self._world.dice.uniform(0.5, 1.5)
