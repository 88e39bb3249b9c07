"""One automation, played to both sides until its stories reach no more of it."""

from dataclasses import dataclass, field

from tests.compare import effects, stories
from tests.compare.assistant import CannotPlay, PlayedStory
from tests.compare.cast import Cast

# While a part is unreached, this many more stories are tried on Home Assistant alone.
MORE_TRIES = 12


@dataclass(frozen=True)
class Finding:
    story: stories.Story
    difference: effects.Difference
    theirs: PlayedStory
    ours: PlayedStory


@dataclass
class Trial:
    name: str
    where: str
    triggers: set = field(default_factory=set)
    branches: set = field(default_factory=set)
    reached: set = field(default_factory=set)
    """Only in stories that both sides played."""
    stories: int = 0
    actions: int = 0
    finding: Finding | None = None
    in_outage: Finding | None = None
    """A difference that needs an entity to be `unavailable` or `unknown`."""
    unplayed: str | None = None

    @property
    def unreached(self):
        return (self.triggers | self.branches) - self.reached

    def run(self, assistant, folder, source, ours, seed, fewest):
        self.triggers = {(source.entity_id, it) for it in source.triggers}
        self.branches = {(it.owner, it.path) for it in source.branches}
        if not self.triggers:
            raise CannotPlay("it has no trigger that is switched on")
        cast = Cast(source, folder)
        follows_sun = "'sun'" in str(source.parts) or "sun.sun" in cast.entities
        allowance = {"close": effects.SUN if follows_sun else effects.CLOSE}
        allowance["may_skip"] = _in_scenes(source, cast)

        def compared(story, theirs):
            played = ours.play(assistant, cast, story)
            both = theirs.effects, played.effects
            difference = effects.first_difference(*both, until=story.length, **allowance)
            return difference and Finding(story, difference, theirs, played)

        for number in range(fewest + MORE_TRIES):
            if self.finding or (number >= fewest and not self.unreached):
                break
            story = stories.tell(source, cast, folder["place"], seed, number, self.unreached)
            theirs = assistant.play(source, cast, story)
            if number >= fewest and not theirs.reached & self.unreached:
                continue
            self.finding = compared(story, theirs)
            if self.finding and story.has_outages:
                # It is the outage's doing only if the same story agrees without it.
                story = story.without_outages()
                theirs = assistant.play(source, cast, story)
                in_outage, self.finding = self.finding, compared(story, theirs)
                self.in_outage = self.in_outage or in_outage
            self.reached |= theirs.reached
            self.stories += 1
            self.actions += len(theirs.effects)
        if not self.finding and not self.reached & self.triggers:
            raise CannotPlay("no story fires any of its triggers")
        if not self.finding and not self.actions:
            raise CannotPlay("; ".join(["no story makes it do anything", *theirs.errors[:1]]))


def _in_scenes(source, cast):
    """Home Assistant's scenes pass over an entity that is already as they want it."""
    if "scene.apply" in str(source.parts) or "scene.create" in str(source.parts):
        return cast.entities
    scenes = (it for name, it in source.parts.items() if name.startswith("scene."))
    return {each for it in scenes for name in it["entities"] for each in cast.members(name)}
