"""A folder as each side's own loader reads it, and a trial for each of its `exact` automations."""

from pathlib import Path

from hearthbeat_cli.importing.folder import read_folder
from hearthbeat_cli.importing.household import LAST_RUN
from hearthbeat_cli.importing.offline_directory import OfflineDirectory
from hearthbeat_cli.importing.results import Fit
from hearthbeat_cli.importing.translation import translate
from tests.compare.assistant import CannotPlay
from tests.compare.ours import Ours
from tests.compare.source import AutomationSource
from tests.compare.trial import Trial


class Readings:
    def __init__(self, path, assistant):
        self._assistant, self._ours = assistant, read_folder(Path(path))
        self.items = translate(self._ours, OfflineDirectory(self._ours), variables=True).items
        self._used = {
            it.automation: sorted({id.removesuffix(LAST_RUN) for id in it.entities})
            for it in self.items
        }
        self.theirs = assistant.describe()
        parts = self.theirs["parts"].items()
        self._places = {(it["file"], it["line"]): id for id, it in parts if "name" in it}

    @property
    def exact(self):
        return [it.automation for it in self.items if it.fit is Fit.EXACT]

    @property
    def dropped(self):
        """Where Home Assistant finds an automation and the importer lists none."""
        listed = {(it.automation.file, it.automation.line) for it in self.items}
        return [f"{file}:{line}" for file, line in self._places if (file, line) not in listed]

    def trial(self, automation, seed, stories, meddle=None):
        trial = Trial(automation.name, f"{automation.file}:{automation.line}")
        try:
            if not (entity_id := self._places.get((automation.file, automation.line))):
                raise CannotPlay("Home Assistant's loader finds no automation there")
            source = AutomationSource(entity_id, self.theirs, self._used[automation])
            if source.problem:
                raise CannotPlay(source.problem)
            ours = Ours(self._ours, automation, source, self.theirs["place"], meddle)
            trial.run(self._assistant, self.theirs, source, ours, seed, stories)
        except CannotPlay as why:
            trial.unplayed = None if trial.finding else str(why)
        return trial
