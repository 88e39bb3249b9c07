"""Works out a write's values, for a thing or a group: what it starts from, and what to send."""

from hearthbeat_hub.core.delivery.confirmer import Confirmer
from hearthbeat_hub.core.observation.things import LOCKED, Things
from hearthbeat_hub.routes import Routes
from hearthbeat_model.fields import row_of
from hearthbeat_model.state import RIVAL_FIELDS, State, Value
from hearthbeat_model.wanted_state import By, WantedState, depends_on_state


class WriteValues:
    def __init__(self, routes: Routes, things: Things, confirmer: Confirmer) -> None:
        self._routes = routes
        self._things = things
        self._confirmer = confirmer

    def present(self, address: str, wanted: WantedState) -> tuple[State, dict[str, list[str]]]:
        """The state that the write's toggles and relative values start from, and for each thing the
        fields of that state that are only a guess.
        """
        things = self._things
        if address not in things.groups.members:
            state, guessed = self._present(address, wanted)
            return state, {address: guessed} if guessed else {}
        shares = things.groups.shares(address, wanted)
        # A dead lamp that was last on must not turn every toggle into "off".
        members = [member for member in shares if not things.is_missing(member)] or shares
        found = {member: self._present(member, shares[member]) for member in members}
        states = {member: state for member, (state, _) in found.items()}
        guesses = {member: guessed for member, (_, guessed) in found.items() if guessed}
        fields = things.info[address].fields if address in things.info else ()
        return things.groups.combined(fields, states), guesses

    def needed(self, address: str, wanted: State, *, direct: bool) -> State:
        """The fields that must be sent. A routine leaves out those that already have the value, and
        a group is sent whatever any member needs.
        """
        groups = self._things.groups
        if address in groups.members:
            shares = groups.shares(address, wanted)
            needs = {m: self.needed(m, share, direct=direct) for m, share in shares.items()}
            powers = {power: True for name in wanted if (power := row_of(name).level_of)}
            return {
                name: value
                for name, value in (powers | wanted).items()
                if any(groups.own_field(member, name) in need for member, need in needs.items())
            }
        needed = wanted if direct else self._not_already_so(address, wanted)
        for name, value in wanted.items():
            power = row_of(name).level_of
            if power and self._may_be_off(address, power, skipping=name not in needed):
                needed = {power: True, name: value} | needed
        return needed

    def _present(self, address: str, wanted: WantedState) -> tuple[State, list[str]]:
        things = self._things
        present: State = {}
        guessed = []
        for name, value in wanted.items():
            if not depends_on_state(name, value):
                continue
            relative = isinstance(value, By)
            just_sent = self._confirmer.just_sent(address, arriving=relative)
            power = row_of(name).level_of
            for field in (name, power) if power and things.can_set(address, power) else (name,):
                known = just_sent.get(field, things.fresh_reading(address, field))
                if known is None:
                    guessed.append(field)
                    known = things.likeliest(address, field)
                if known is not None:
                    present[field] = known
        return present, list(dict.fromkeys(guessed))

    def _may_be_off(self, address: str, power: str, *, skipping: bool) -> bool:
        """Whether the lamp may need switching on too. A write of a level implies "on", and a lamp
        that is off keeps reporting its old level.
        """
        known = self._things.fresh_reading if skipping else self._things.reading
        return self._things.can_set(address, power) and known(address, power) is not True

    def _not_already_so(self, address: str, wanted: State) -> State:
        awaited = self._confirmer.awaited(address)

        def already_so(name: str, value: Value) -> bool:
            if name == LOCKED or name in awaited:
                return False
            reading = self._things.fresh_reading(address, name)
            # A tolerance would swallow a small step. Only colours never read back as written.
            if name in RIVAL_FIELDS and reading is not None:
                return self._routes.to(address).matches(address, name, value, reading)
            return reading == value

        if not self._routes.to(address).trusts_already_so(address):
            return wanted
        return {name: value for name, value in wanted.items() if not already_so(name, value)}
