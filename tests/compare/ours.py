"""Our side of a story: the real importer, the real compiler, and the hub."""

from dataclasses import dataclass, replace
from itertools import count

from hearthbeat_cli.importing.directory import EntityMatch
from hearthbeat_cli.importing.household import LAST_RUN
from hearthbeat_cli.importing.offline_directory import OfflineDirectory, stand_in, thing_of
from hearthbeat_cli.importing.results import Fit
from hearthbeat_cli.importing.translation import translate
from hearthbeat_model import installed
from hearthbeat_model import thing_messages as things
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import Value
from hearthbeat_model.variables import VariableType
from hearthbeat_routines.core import saving
from hearthbeat_routines.core.abilities import FULLEST
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import Refused
from tests.compare.assistant import CannotPlay
from tests.compare.hub import Rig


@dataclass(frozen=True)
class Inventory:
    """The importer's directory: the things that the hub's route made of the story's entities."""

    infos: dict
    degrees: str
    assumed: OfflineDirectory
    offline = False

    def entity(self, entity_id):
        info = self.infos.get(entity_id)
        return info and EntityMatch(thing_of(stand_in("thing", entity_id), info))

    def remote(self, device_id, action):
        return self.assumed.remote(device_id, action)

    def alarm(self, entity_id):
        return None

    def room(self, area_id):
        return None

    def recipients(self, notifier):
        return (notifier,)


class Ours:
    """`folder` is as our own loader read it. `meddle` may change a routine, to test the test."""

    def __init__(self, folder, automation, source, place, meddle=None):
        used = (it for it in folder.automations if it.entity_id in source.parts)
        others = tuple(it for it in used if it is not automation)
        self._folder = replace(folder, automations=(automation, *others))
        self._source, self._place, self._meddle = source, place, meddle
        self._compiled = {}

    def play(self, assistant, cast, story):
        """Helpers are variables in every other story, and else stay in Home Assistant."""
        assistant.open(self._source, cast, story, live=False)
        rig = Rig(
            assistant, story, sorted({*self._source.parts, *story.states}), self._place["degrees"]
        )
        restarts = any(it["platform"] == "homeassistant" for it in self._source.triggers.values())
        rig.start(before_a_restart=restarts)
        as_variables = story.number % 2 == 0
        if as_variables not in self._compiled:
            self._compiled[as_variables] = self._compile(rig.inventory, as_variables)
        new_variables, data = self._compiled[as_variables]
        variables = _Variables(rig, new_variables, story)
        rig.install(data)
        if restarts:
            rig.reconnect()
        for move in story.moves:
            rig.run_to(move.at)
            if move.order[0] == "set":
                variables.set(*move.order[1:3])
            rig.happen(move.order)
        rig.run_to(story.length)
        outcome = assistant.close(["advance", story.length])
        troubles = [
            f"a run ended {status}, {reason}" for _, status, reason in rig.troubles.values()
        ]
        return replace(outcome, errors=[*outcome.errors, *troubles])

    def _compile(self, inventory, as_variables):
        directory = Inventory(inventory, self._place["degrees"], OfflineDirectory(self._folder))
        translation = translate(self._folder, directory, variables=as_variables)
        item = translation.items[0]
        if item.fit is not Fit.EXACT:
            raise CannotPlay(f"among the story's things it is {item.fit}: {' '.join(item.notes)}")
        saved = []
        for id in (*item.nested, item.routine_id):
            routine = translation.routines[id]
            if id == item.routine_id:
                routine = routine.model_copy(update={"enabled": True, "shadow": False})
                routine = self._meddle(routine) if self._meddle else routine
            else:
                routine = routine.model_copy(update={"when": (), "shadow": False})
            definition = Definition(id, 1, routine, by_owner=True)
            try:
                compiled = saving.save(definition, saved, translation.layout, FULLEST)
            except Refused as refused:
                raise CannotPlay(f"the platform refuses its routine: {refused.detail}") from None
            saved.append(definition)
        if obstacle := compiled.assessments[item.routine_id].obstacle:
            raise CannotPlay(f"its routine cannot run: {obstacle}")
        place = {"zone": self._place["time_zone"]}
        place |= {key: self._place[key] for key in ("latitude", "longitude")}
        heading = installed.InstalledSet(protocol=2, version=1, property_id="h", epoch=1, **place)
        return list(translation.variables.values()), compiled.contents.under(heading)


class _Variables:
    """The story sets them as it sets the helpers, and a change shows as the helper's would."""

    def __init__(self, rig, new_variables, story):
        self._rig, self._ids, self._by_story = rig, count(1), False
        self._by_entity = {it.entity_id: it for it in new_variables}
        self._by_address = {it.thing.address: it for it in new_variables}
        rig.on_write = self._written
        for it in new_variables:
            value = it.variable.initial
            if it.entity_id in story.states:
                value = _value(it, story.states[it.entity_id][0])
            elif it.entity_id.startswith("automation.") and not it.entity_id.endswith(LAST_RUN):
                value = True
            held = {"address": it.thing.address, "limit": it.variable.limit, "value": value}
            rig.tell(things.Hold(things=(things.OwnThing(**held, stamp=1, tenure=1),)))

    def set(self, entity_id, state):
        if (it := self._by_entity.get(entity_id)) and state is not None:
            self._by_story = True
            wanted, id, expiry = {VALUE: _value(it, state)}, str(next(self._ids)), self._rig.date(5)
            command = things.Command(id=id, address=it.thing.address, set=wanted, expires_at=expiry)
            self._rig.tell(command)

    def _written(self, address, before, after):
        entity_id = self._by_address[address].entity_id
        state = ("on" if after else "off") if isinstance(after, bool) else str(after)
        if self._by_story:
            self._by_story = False
        elif entity_id.endswith(LAST_RUN):
            return
        elif entity_id.startswith("automation."):
            self._rig.record(f"automation.turn_{state} {entity_id}", {})
        elif before != after:
            if self._by_address[address].variable.type is VariableType.TIME:
                state = f"{state}:00"[:8]
            self._rig.record(entity_id, {"state": state})


def _value(new, state) -> Value:
    match new.variable.type:
        case VariableType.BOOLEAN:
            return state == "on"
        case VariableType.NUMBER:
            return float(state)
    return state
