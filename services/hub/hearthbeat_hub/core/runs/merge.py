"""Folding two writes to one light into the state that they would end in."""

from hearthbeat_hub.core.observation.things import BRIGHTNESS, LIGHT_LEVELS, LIGHT_ON
from hearthbeat_model.state import RIVAL_FIELDS, TOGGLE
from hearthbeat_model.wanted_state import WantedState, has_relative, without_levels_if_off


def is_for_a_light(wanted: WantedState) -> bool:
    return all(field.startswith("light.") for field in wanted)


def can_merge(earlier: WantedState, later: WantedState) -> bool:
    """Writes with relative values never merge: such a value starts from where the write before it
    left the lamp, as a fade does.
    """
    return not (has_relative(earlier) or has_relative(later))


def merge(earlier: WantedState, later: WantedState) -> WantedState:
    """The result is empty when two toggles cancel out."""
    earlier, later = without_levels_if_off(earlier), dict(later)
    if LIGHT_ON not in later and earlier.get(LIGHT_ON, True) is not True:
        # A write of a level or a colour implies that the light is to be on.
        if any(later.get(field) for field in LIGHT_LEVELS):
            later[LIGHT_ON] = True
    elif later.get(LIGHT_ON) == TOGGLE and LIGHT_ON not in earlier and earlier.get(BRIGHTNESS):
        later[LIGHT_ON] = False
    replaced = [RIVAL_FIELDS[field] for field in later if field in RIVAL_FIELDS]
    if later.get(LIGHT_ON) == TOGGLE and LIGHT_ON in earlier:
        if earlier[LIGHT_ON] == TOGGLE:
            del later[LIGHT_ON]
            replaced.append(LIGHT_ON)
        else:
            later[LIGHT_ON] = not earlier[LIGHT_ON]
    if later.get(LIGHT_ON) is False:
        replaced += LIGHT_LEVELS
    return {field: value for field, value in earlier.items() if field not in replaced} | later
