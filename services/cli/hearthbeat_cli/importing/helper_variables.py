"""Home Assistant's helpers as variables."""

from contextlib import suppress
from typing import Any

from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.folder.contents import Config, as_list
from hearthbeat_cli.importing.folder.yaml_file import Sexagesimal
from hearthbeat_cli.importing.offline_directory import stand_in
from hearthbeat_cli.importing.results import NewVariable
from hearthbeat_model.own_things import VALUE, VARIABLE_PREFIX
from hearthbeat_model.state import Capability
from hearthbeat_model.variables import Variable
from hearthbeat_routines.core.layout import Thing

# Among a routine's `names`, these tell a handover which variables stand for the original's own
# state. Unlike a variable's name, they outlast a rename.
ITS_SWITCH = "original_is_on"
ITS_LAST_RUN = "original_last_run"


def new_variable(entity_id: str, name: str, variable: Variable) -> NewVariable:
    id = stand_in("variable", entity_id)
    kind, limits = (Capability.VARIABLE,), {VALUE: variable.limit}
    thing = Thing(id, name, kind, VARIABLE_PREFIX + id, (VALUE,), limits=limits)
    return NewVariable(entity_id, thing, variable)


def variable_for(entity_id: str, config: Config, last_state: str | None) -> Variable | None:
    """The variable for a helper, or None if none can stand for it, as with a date."""
    for start in (last_state, config.get("initial"), None):
        with suppress(ValueError, TypeError, LookupError):
            return Variable.model_validate(_parts(domain_of(entity_id), config, start))
    return None


def is_true(value: Any) -> bool:
    return str(value).strip().lower() in ("true", "on", "yes", "enable", "1")


def _parts(domain: str, config: Config, start: Any) -> dict[str, Any]:
    if start in ("unknown", "unavailable"):
        raise ValueError
    match domain:
        case "input_boolean":
            return {"type": "boolean", "initial": is_true(start)}
        case "input_number" | "counter":
            ends = ("minimum", "maximum") if domain == "counter" else ("min", "max")
            low, high = (config.get(end) for end in ends)
            initial = float((low or 0) if start is None else start)
            unit = config.get("unit_of_measurement") or None
            return {"type": "number", "min": low, "max": high, "unit": unit, "initial": initial}
        case "input_select":
            choices = [str(it) for it in as_list(config.get("options"))]
            initial_choice = choices[0] if start is None else str(start)
            return {"type": "choice", "choices": choices, "initial": initial_choice}
        case "input_text" if config.get("mode") != "password":
            return {"type": "text", "initial": "" if start is None else str(start)}
        case "input_datetime" if not is_true(config.get("has_date")):
            typed = start.text if isinstance(start, Sexagesimal) else start
            return {"type": "time", "initial": typed or "00:00"}
    raise ValueError
