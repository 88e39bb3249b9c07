"""What an entry says of a request's body: the names of its fields, and a few harmless values."""

from pydantic import BaseModel

from hearthbeat_gateway.audit import locks
from hearthbeat_model.wanted_state import Order

# No other value is ever copied from a body, so a new field cannot bring a secret into the log.
_SHOWN_VALUES = ("role", "staff", "disabled", "enabled", "environment", "seconds", "with_id")
_NOT_A_CHANGE = {"current_password"}
# A command that sets none of these fields is everyday use, such as a lamp's, and is not recorded.
_RECORDED_FIELDS = ("lock.", "security.", "setting.")


def is_everyday(order: Order) -> bool:
    return not any(field.startswith(_RECORDED_FIELDS) for field in order.set)


def of(body: BaseModel, *, is_patch: bool) -> str:
    if isinstance(body, Order):
        # The values are left out, since a setting's value may be a keypad's code.
        said = (locks.verb(body.set) if it == locks.LOCKED else f"set {it}" for it in body.set)
        return ", ".join(said)
    given = [name for name, _ in body if name in body.model_fields_set - _NOT_A_CHANGE]
    parts = []
    for name in given:
        value, label = getattr(body, name), name.replace("_", " ")
        if isinstance(value, bool) and name in _SHOWN_VALUES:
            parts.append(label if value else f"not {label}")
        elif value is not None and name in _SHOWN_VALUES:
            parts.append(f"{label} {value}")
        elif is_patch:
            parts.append(f"name “{value}”" if name == "name" and value else label)
    return ", ".join(parts)
