"""What a folder's translations share: its things, its variables and its scripts' routines."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from hearthbeat_cli.importing.directory import EntityDirectory, EntityMatch
from hearthbeat_cli.importing.faults import NeedsRegistry, Unsupported, Untranslatable
from hearthbeat_cli.importing.folder import Automation, Folder
from hearthbeat_cli.importing.helper_variables import is_true, new_variable, variable_for
from hearthbeat_cli.importing.results import NewVariable
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.state import capability_of
from hearthbeat_model.variables import Variable, VariableType
from hearthbeat_routines.core.layout import Layout, Thing

if TYPE_CHECKING:
    from hearthbeat_cli.importing.draft import FinishedRoutine

ENTITY_ID = re.compile(r"[a-z0-9_]+\.[a-z0-9_]+")
LAST_RUN = ".last_triggered"
"""Appended to an automation's entity id, this names the variable for its last run's time."""
_OPAQUE = re.compile("[0-9a-f]{32}")


class UniqueNames:
    """Gives each name out once, whatever its letter case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def unique(self, wanted: str) -> str:
        words = "".join(it if it.isprintable() else " " for it in wanted).split()
        name = stem = " ".join(words)[: MAX_NAME_LENGTH - 10].strip() or "Unnamed"
        number = 1
        while name.casefold() in self._taken:
            name = f"{stem} {(number := number + 1)}"
        self._taken.add(name.casefold())
        return name


class Household:
    """What all the translations of one folder share, which grows as they use things and scripts."""

    def __init__(
        self,
        folder: Folder,
        directory: EntityDirectory,
        staying: Collection[str],
        *,
        variables: bool,
    ) -> None:
        """`staying` are the entity ids of the automations that remain Home Assistant's."""
        self.folder, self.directory = folder, directory
        self.automations = {
            it.entity_id: it for it in folder.automations if it.entity_id not in staying
        }
        self.things: dict[str, Thing] = {}
        self.rooms: dict[str, str] = {}
        self.entity_ids: dict[str, str] = {}
        """Entity ids, by the id of the thing or the variable that stands for each."""
        self.variables: dict[str, NewVariable] = {}
        """By entity id."""
        self.scripts: dict[str, FinishedRoutine] = {}
        """The scripts that have been tried as routines of their own, by entity id."""
        self.routine_names = UniqueNames()
        self._variable_names = UniqueNames()
        self._helpers = folder.helpers if variables else {}

    @property
    def layout(self) -> Layout:
        return Layout(0, self.rooms, self.things)

    def entity_id(self, given: object) -> str:
        id = str(given).strip().lower()
        if ENTITY_ID.fullmatch(id):
            return id
        if not _OPAQUE.fullmatch(id):
            raise Unsupported(f"{id[:80]!r} is not an entity id.")
        if found := self.folder.registry.by_opaque_id(id):
            return found
        raise self.unregistered("entity", id)

    def unregistered(self, what: str, id: str) -> Untranslatable:
        registry = self.folder.registry
        is_there = registry.devices if what == "device" else registry.entities
        if self.directory.offline and not is_there:
            return NeedsRegistry(what, id)
        return Unsupported(f"Home Assistant's registry no longer has the {what} {id}.")

    def match(self, entity_id: str) -> EntityMatch:
        if variable := self.variable(entity_id):
            found = EntityMatch(variable.thing)
        elif entity := self.directory.entity(entity_id):
            found = entity
        else:
            raise Unsupported(f"No thing of this home stands for {entity_id}.")
        return replace(found, thing=self.used(found.thing, entity_id))

    def used(self, thing: Thing, entity_id: str = "") -> Thing:
        if entity_id:
            self.entity_ids.setdefault(thing.id, entity_id)
        return self.things.setdefault(thing.id, thing)

    def expect(self, thing: Thing, field: str) -> Thing:
        """Offline, assume that the thing has the field: only a running system knows attributes."""
        thing = self.things[thing.id]
        if self.directory.offline and field not in (*thing.fields, *thing.readings):
            capabilities = tuple(dict.fromkeys((*thing.capabilities, capability_of(field))))
            thing = replace(thing, capabilities=capabilities, readings=(*thing.readings, field))
            self.things[thing.id] = thing
        return thing

    def variable(self, entity_id: str) -> NewVariable | None:
        if entity_id not in self.variables:
            variable, name = None, entity_id.partition(".")[2].replace("_", " ").capitalize()
            if automation := self.automations.get(entity_id):
                variable = Variable(type=VariableType.BOOLEAN, initial=self.is_on(automation))
                name = f"{automation.name} enabled"
            elif automation := self.automations.get(entity_id.removesuffix(LAST_RUN)):
                variable = Variable(type=VariableType.NUMBER, initial=0)
                name = f"{automation.name} last run"
            elif (config := self._helpers.get(entity_id)) is not None:
                variable = variable_for(entity_id, config, self.folder.last_states.get(entity_id))
                name = config["name"] if isinstance(config.get("name"), str) else name
            if variable:
                name = self._variable_names.unique(name)
                self.variables[entity_id] = new_variable(entity_id, name, variable)
        return self.variables.get(entity_id)

    def naming(self, word: str) -> list[str]:
        """The text of each automation and script that has the word."""
        named = re.compile(rf"{re.escape(word)}\b")
        return [it for it in self._texts if named.search(it)]

    @cached_property
    def _texts(self) -> list[str]:
        scripts = (it.config for it in set(self.folder.scripts.values()))
        return [*map(str, scripts), *(str(it.config) for it in self.folder.automations)]

    def is_on(self, automation: Automation) -> bool:
        last = self.folder.last_states.get(automation.entity_id, "on")
        return is_true(automation.config.get("initial_state", last != "off"))
