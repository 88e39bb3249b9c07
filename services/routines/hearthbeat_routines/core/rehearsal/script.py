"""The time window of a rehearsal, and the set of routines that the hub is to rehearse in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from hearthbeat_model.installed import PROTOCOL, InstalledSet
from hearthbeat_model.rehearsal import FURTHEST, LONGEST_WINDOW, USUAL_WINDOW, RehearsalRequest
from hearthbeat_routines.core.compiler import Assessment, compile_home
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.hub_capacity import Fitter
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused


@dataclass(frozen=True)
class Script:
    """One routine and those that it nests, compiled for a rehearsal."""

    routine_id: str
    definitions: Mapping[str, Definition]
    """The routine and those that it nests, as they were given or saved."""
    assessments: Mapping[str, Assessment]
    contents: Contents
    """The compiled set. It lacks the routine if the routine cannot run."""

    def set_for(self, home: Installation) -> InstalledSet:
        assert home.place
        return InstalledSet(
            protocol=PROTOCOL,
            version=1,
            property_id=home.property_id,
            epoch=1,
            zone=home.place.zone,
            latitude=home.place.latitude,
            longitude=home.place.longitude,
            things=self.contents.things,
            routines=self.contents.routines,
        )


def window(asked: RehearsalRequest, now: datetime) -> tuple[datetime, datetime]:
    """The start and end of the rehearsal, with defaults filled in. Raises `Refused`."""
    for name, given in (("from", asked.from_), ("to", asked.to)):
        if given and abs(given - now) > FURTHEST:
            raise Refused(
                RefusalReason.INVALID_FIELD, name, f"must be within {FURTHEST.days} days of now"
            )
    start, end = asked.from_, asked.to
    end = end or (start + USUAL_WINDOW if start and start >= now else now)
    start = start or end - USUAL_WINDOW
    if end <= start:
        raise Refused(RefusalReason.INVALID_FIELD, "to", "must be later than from")
    if end - start > LONGEST_WINDOW:
        why = f"must be at most {LONGEST_WINDOW.days} days"
        field, other = ("to", "after from") if asked.to else ("from", "ago, if to is left out")
        raise Refused(RefusalReason.INVALID_FIELD, field, f"{why} {other}")
    return start.astimezone(UTC), end.astimezone(UTC)


def script(
    id: str, definitions: Sequence[Definition], layout: Layout, home: Installation
) -> Script:
    by_id = {definition.id: definition for definition in definitions}
    family = {each: by_id[each] for each in Fitter(by_id, layout, Contents()).with_nested([id])}
    as_if = [_as_if_live(it, is_nested=it.id != id) for it in family.values()]
    compiled = compile_home(as_if, layout, home.limits)
    return Script(id, family, compiled.assessments, compiled.contents)


def _as_if_live(definition: Definition, *, is_nested: bool) -> Definition:
    """A rehearsal sends nothing, so it needs no consent. Nested routines lose their triggers."""
    changes: dict[str, object] = {"security_consent": True, "shadow": False}
    changes |= {"when": ()} if is_nested else {"enabled": True}
    return replace(definition, routine=definition.routine.model_copy(update=changes), by_owner=True)
