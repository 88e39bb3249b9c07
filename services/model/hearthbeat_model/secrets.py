"""Masks for the secrets in `call`, `publish` and `http` steps, and the way back from them.

A mask is a keyed hash of a secret, of what it is the value of, and of where it is sent. So it tells
nothing to someone without the home's key, stays the same wherever its step moves, and fits nowhere
else.
"""

import hmac
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, assert_never

from pydantic import JsonValue, ValidationError

from hearthbeat_model.action_guard import PUBLISH
from hearthbeat_model.routine import CallStep, HttpStep, OutwardStep, PublishStep, Routine, steps_of
from hearthbeat_model.secret_spans import TextKind, is_secret_name, secret_spans
from hearthbeat_model.templates import Template, source_of
from hearthbeat_model.web_addresses import host_of
from hearthbeat_model.wording import reworded

MASK = re.compile(r"<secret:[0-9a-f]{16}>")
# Also matches a mask that was cut or mistyped, which must not be stored as the secret.
_LIKE_A_MASK = re.compile(r"<\s*secret:[^<>]{0,40}>?", re.IGNORECASE)
_CARRIERS = ("url", "headers", "query", "body", "data", "payload")

_Json = dict[str, Any]


class UnknownMask(ValueError):
    def __init__(self, field: str, why: str) -> None:
        super().__init__(f"{field} {why}")
        self.field, self.why = field, why


def may_hold(routine_json: str) -> bool:
    """Whether a routine's JSON, as Pydantic writes it, may hold a secret.

    This spares most routines from being parsed.
    """
    return any(f'"kind":"{kind}"' in routine_json for kind in ("call", "publish", "http"))


def masked(routine: Routine, key: bytes) -> _Json:
    """The routine as JSON with its secrets masked, and with only the fields that were given."""
    written = routine.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for path, step in _outward(routine):
        _at(written, path).update(_Masking(step, key).fields)
    return written


def restored(routine: Routine, saved: Iterable[Routine], key: bytes) -> Routine:
    """The routine with each mask replaced by its secret from the home's `saved` routines."""
    if not (steps := list(_outward(routine))):
        return routine
    known: dict[str, JsonValue] = {}
    if any(_LIKE_A_MASK.search(step.model_dump_json()) for _, step in steps):
        for _, step in (found for other in saved for found in _outward(other)):
            known |= _Masking(step, key).secrets
    written = routine.model_dump(mode="json", exclude_unset=True)
    for path, step in steps:
        _at(written, path).update(_restored_fields(step, path, known, key))
    return Routine.model_validate(written)


def _restored_fields(
    step: OutwardStep, path: str, known: dict[str, JsonValue], key: bytes
) -> _Json:
    places: list[tuple[str, str]] = []

    def secret_of(mask: str, place: str) -> JsonValue:
        if mask not in known:
            raise UnknownMask(
                place,
                "holds a mask that stands for no secret of this home's routines. "
                "Type the secret itself in its place",
            )
        places.append((mask, place))
        return known[mask]

    fields = {
        name: _unmasked(value, f"{path}.{name}", secret_of)
        for name, value in _carried(step).items()
    }
    again = _Masking(_with(step, fields, path, "once its secrets are put back"), key)
    # A secret that is not masked again in just the same way has been moved, or would be shown.
    wanted = Counter(mask for mask, _ in places)
    for mask, place in places:
        if again.counts[mask] < wanted[mask]:
            raise UnknownMask(
                place,
                "holds the mask of a secret that was saved for another host, topic, action or "
                "field. Type the secret itself in its place",
            )
    _with(step, again.fields, path, "with its secrets masked, as it will read back")
    return fields


def _unmasked(value: Any, place: str, secret_of: Callable[[str, str], JsonValue]) -> JsonValue:
    def inside(text: str) -> str:
        return _LIKE_A_MASK.sub(lambda mask: str(secret_of(mask[0], place)), text)

    if isinstance(value, str):
        return secret_of(value, place) if MASK.fullmatch(value) else inside(value)
    if (source := source_of(value)) is not None:
        return {"template": inside(source)}
    if isinstance(value, list):
        return [_unmasked(it, f"{place}[{index}]", secret_of) for index, it in enumerate(value)]
    if isinstance(value, dict):
        if any(map(_LIKE_A_MASK.search, value)):
            raise UnknownMask(place, "has a mask as a name, where only a value can be one")
        return {name: _unmasked(it, f"{place}.{name}", secret_of) for name, it in value.items()}
    plain: JsonValue = value
    return plain


def _with(step: OutwardStep, fields: _Json, path: str, when: str) -> OutwardStep:
    try:
        return step.model_validate(step.model_dump(mode="json", exclude_unset=True) | fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UnknownMask(
            f"{path}.{fault['loc'][0]}", f"{reworded(fault['msg'])}, {when}"
        ) from None


class _Masking:
    """One step's `fields` with masks in them, and the `secrets` that those stand for."""

    def __init__(self, step: OutwardStep, key: bytes) -> None:
        self._key, self._destination = key, _destination(step)
        self.secrets: dict[str, JsonValue] = {}
        self.counts: Counter[str] = Counter()
        self.fields: _Json = {}
        # A bare payload is the value of its topic, as in `garage/pin`.
        own_name = step.topic.rpartition("/")[2] if isinstance(step, PublishStep) else ""
        for field, value in _carried(step).items():
            if field in ("headers", "query"):
                kind = TextKind.HEADER if field == "headers" else TextKind.QUERY
                self.fields[field] = {key: self._value(it, kind, key) for key, it in value.items()}
            else:
                kind = TextKind.URL if field == "url" else TextKind.DATA
                self.fields[field] = self._value(value, kind, own_name)

    def _value(self, value: JsonValue, kind: TextKind, name: str) -> JsonValue:
        kind = TextKind.SECRET if is_secret_name(name) else kind
        if isinstance(value, str):
            return self._text(value, kind, name, is_template=False)
        if (source := source_of(value)) is not None:
            return {"template": self._text(source, kind, name, is_template=True)}
        if isinstance(value, list):
            return [self._value(part, kind, name) for part in value]
        if isinstance(value, dict):
            return {key: self._value(part, kind, key) for key, part in value.items()}
        if kind is TextKind.SECRET and value is not None and not isinstance(value, bool):
            return self._mask(value, name.lower())
        return value

    def _text(self, text: str, kind: TextKind, name: str, *, is_template: bool) -> str:
        for start, end, slot in reversed(secret_spans(text, kind, name, is_template=is_template)):
            text = text[:start] + self._mask(text[start:end], slot) + text[end:]
        return text

    def _mask(self, secret: JsonValue, slot: str) -> str:
        message = json.dumps([self._destination, slot, secret]).encode()
        mask = f"<secret:{hmac.digest(self._key, message, 'sha256').hex()[:16]}>"
        self.secrets[mask] = secret
        self.counts[mask] += 1
        return mask


def _destination(step: OutwardStep) -> list[JsonValue]:
    match step:
        case CallStep():
            topic = (step.data or {}).get("topic") if step.action == PUBLISH else None
            return [step.kind, step.action, topic]
        case PublishStep():
            return [step.kind, step.topic]
        case HttpStep():
            url = step.url.template if isinstance(step.url, Template) else step.url
            return [url.partition(":")[0].strip().lower(), host_of(url)]
        case _:
            assert_never(step)


def _carried(step: OutwardStep) -> _Json:
    return step.model_dump(
        mode="json", include=set(_CARRIERS), exclude_unset=True, exclude_none=True
    )


def _outward(routine: Routine) -> Iterator[tuple[str, OutwardStep]]:
    return ((path, step) for path, step in steps_of(routine) if isinstance(step, OutwardStep))


def _at(written: _Json, path: str) -> _Json:
    for name, index in re.findall(r"(\w+)\[(\d+)\]", path):
        written = written[name][int(index)]
    return written
